#include "data/bop_merging.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

namespace posegrad::data {
namespace {

/// Waits until no other process holds the file, which it makes if need be.
class FileTurn {
 public:
  explicit FileTurn(const Path& file) {
    if (exists(file) && !is_stored_file(file)) return;
    // The holder before may have replaced the file, and then the new one has to be locked.
    struct stat held {};
    struct stat named {};
    do {
      if (descriptor_ >= 0) close(descriptor_);
      descriptor_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    } while (flock(descriptor_, LOCK_EX) == 0 && fstat(descriptor_, &held) == 0 &&
             stat(file.c_str(), &named) == 0 && held.st_ino != named.st_ino);
  }
  FileTurn(const FileTurn&) = delete;
  FileTurn& operator=(const FileTurn&) = delete;
  ~FileTurn() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_ = -1;
};

/// What one set of rows says of an image.
struct ImageWork {
  std::set<int> objects;
  double seconds = 0;  ///< Negative if unknown.
};

std::map<std::pair<int, int>, ImageWork> work_in(const std::vector<BopResult>& rows) {
  std::map<std::pair<int, int>, ImageWork> images;
  for (const BopResult& row : rows) {
    ImageWork& work = images[{row.scene, row.image}];
    work.objects.insert(row.object);
    work.seconds = row.seconds;
  }
  return images;
}

}  // namespace

std::vector<BopResult> earlier_bop_results(const Path& file) {
  return is_stored_file(file) && !is_empty(file) ? read_bop_results(file) : std::vector<BopResult>{};
}

void merge_bop_results(const Path& file, const std::vector<BopResult>& fresh) {
  const FileTurn turn(file);
  std::vector<BopResult> rows = earlier_bop_results(file);
  auto before = work_in(rows);
  auto added = work_in(fresh);
  std::erase_if(rows, [&](const BopResult& row) {
    return added[{row.scene, row.image}].objects.contains(row.object);
  });
  auto kept = work_in(rows);
  rows.insert(rows.end(), fresh.begin(), fresh.end());
  for (BopResult& row : rows) {
    const std::pair image{row.scene, row.image};
    if (kept[image].objects.empty()) continue;
    const double share =
        static_cast<double>(kept[image].objects.size()) / static_cast<double>(before[image].objects.size());
    row.seconds = before[image].seconds < 0 ? -1 : share * before[image].seconds + added[image].seconds;
  }
  std::ranges::stable_sort(rows, {}, [](const BopResult& row) { return std::pair{row.scene, row.image}; });
  write_bop_results(file, rows);
}

}  // namespace posegrad::data
