#include "tests/support/runs.h"

#include "data/rendered_set.h"
#include "tensor/checksum.h"
#include "tests/support/errors.h"

namespace posegrad::testing {
namespace {

std::string_view data_of(const std::string& file) {
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  return std::string_view(file).substr(sizeof length + length);
}

}  // namespace

const Path& tiny_run() {
  static const Path folder = new_folder();
  static const Reply reply = train_tiny(folder, "--steps 20 --eval-every 10");
  REQUIRE(reply.code == 0);
  return folder;
}

const Path& other_set() {
  static const Path folder = [] {
    Path made = new_folder();
    data::render_set(data::demo_part(), {}, made, {.size = 64, .views = 50, .seed = 2});
    return made;
  }();
  return folder;
}

void check_refused(const Reply& reply, const std::string& cause) {
  CHECK(reply.code == 2);
  CHECK(std::ranges::count(reply.errors, '\n') == 1);
  check_holds(reply.errors, cause);
}

void save_again(const Path& file, bool reversed, const std::function<void(Json& header)>& edit) {
  const std::string before = read_file(file);
  const std::string_view data = data_of(before);
  Json header = Json::parse(before.substr(8, before.size() - data.size() - 8));
  edit(header);
  std::vector<Json*> places;
  for (Json& entry : header) {
    if (entry.contains("data_offsets")) places.push_back(&entry["data_offsets"]);
  }
  if (reversed) std::ranges::reverse(places);
  std::string bytes;
  for (Json* place : places) {
    const auto [first, last] = place->get<std::array<size_t, 2>>();
    *place = {bytes.size(), bytes.size() + last - first};
    bytes += data.substr(first, last - first);
  }
  const std::string text = header.dump();
  const std::uint64_t length = text.size();
  write_file(file, std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + bytes);
}

experiments::RunFolder as_released(const Path& run) {
  experiments::RunFolder folder{copy_of(run)};
  for (const Path& file : {folder.model(), folder.checkpoint()}) {
    save_again(file, false, [](Json& header) {
      std::erase_if(header.get_ref<Json::object_t&>(),
                    [](const auto& entry) { return entry.first.starts_with("posegrad."); });
      header["__metadata__"].erase("evidence");
    });
    const std::string crc = Checksum().add(data_of(read_file(file))).text();
    save_again(file, false, [&](Json& header) { header["__metadata__"]["crc32"] = crc; });
  }
  Json settings = folder.settings();
  for (const char* key : {"least_visible", "undistort_recordings"}) settings.erase(key);
  settings["object"] = 0;
  write_file(folder.settings_file(), settings.dump(2));
  return folder;
}

}  // namespace posegrad::testing
