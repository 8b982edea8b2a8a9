#include "data/render_journal.h"

#include <sstream>

#include "data/rendered_set.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

bool is_partial(const Path& file) { return file.filename().string().starts_with(kPartialPrefix); }

}  // namespace

bool is_unfinished_render(const Path& folder) {
  return exists(folder / kRenderJournal) ||
         (is_directory(folder) &&
          std::ranges::all_of(std::filesystem::directory_iterator(folder), is_partial));
}

RenderJournal::RenderJournal(Path folder, const Json& recipe) : folder_(std::move(folder)), recipe_(recipe) {
  const Path file = folder_ / kRenderJournal;
  std::string kept = recipe.dump() + "\n";
  if (exists(file)) {
    std::istringstream lines(read_file(file));
    std::string line;
    std::getline(lines, line);
    recipe_ = Json::parse(line, nullptr, false);
    require(recipe_.contains("object") && recipe_.contains("images"), "cannot read {}: it is damaged",
            file.string());
    if (recipe_ != recipe) remove_render();
    while (recipe_ == recipe && std::getline(lines, line)) {
      const Json row = Json::parse(line, nullptr, false);
      if (!row.is_array() || row.size() != 2) continue;  // The last one may have been cut.
      done_[row[0]] = row[1];
      kept += line + "\n";
    }
    recipe_ = recipe;
  }
  create_directories(folder_);
  write_file(file, kept, true);
  create_directories(image(0).parent_path());
  create_directories(mesh().parent_path());
  for (const Path& place : {folder_, scene(), image(0).parent_path(), mesh().parent_path()}) {
    for (const auto& entry : std::filesystem::directory_iterator(place)) {
      if (is_partial(entry)) remove(entry);
    }
  }
}

Path RenderJournal::scene() const {
  return folder_ / "train" / fmt::format("{:06}", recipe_["object"].get<int>());
}
Path RenderJournal::image(size_t index) const { return scene() / "rgb" / fmt::format("{:06}.png", index); }
Path RenderJournal::mesh() const {
  return folder_ / "models" / fmt::format("obj_{:06}.ply", recipe_["object"].get<int>());
}

// By name, so that whatever else someone has put there stays.
void RenderJournal::remove_render() const {
  for (size_t i = 0; i < recipe_["images"]; ++i) remove(image(i));
  for (const char* name : {"scene_camera.json", "scene_gt_info.json", "scene_gt.json"})
    remove(scene() / name);
  std::error_code unless_used;
  for (const Path& entry : {mesh(), image(0).parent_path(), scene()}) remove(entry, unless_used);
}

Json RenderJournal::earlier(size_t index) const {
  std::error_code missing;  // After a power cut, a file may be there and empty.
  return done_.contains(index) && !is_empty(image(index), missing) && !missing ? done_.at(index) : Json();
}

void RenderJournal::note(size_t index, const Json& entry) {
  const std::scoped_lock lock(mutex_);
  append_to_file(folder_ / kRenderJournal, Json::array({index, entry}).dump() + "\n");
}

void RenderJournal::finish() const {
  write_file(folder_ / kRenderRecord, recipe_.dump(2) + "\n");
  remove(folder_ / kRenderJournal);
}

}  // namespace posegrad::data
