#include "data/bop_targets.h"

#include "data/dataset.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {

std::map<TargetKey, size_t> read_bop_targets(const std::map<int, BopScene>& scenes, bool whole_split) {
  std::map<TargetKey, size_t> targets;
  const auto add_visible = [&](int scene, int image) {
    for (const TestInstance& instance : scenes.at(scene).images.at(image).instances) {
      if (instance.visible_share >= ReadOptions().least_visible) ++targets[{scene, image, instance.object}];
    }
  };
  const BopScene& first = scenes.begin()->second;
  const std::string split = first.split().substr(0, first.split().find('_'));
  for (const char* year : {"19", "24"}) {
    const Path list = first.root / fmt::format("{}_targets_bop{}.json", split, year);
    if (!exists(list)) continue;
    try {
      for (const Json& row : Json::parse(read_text(list))) {
        const int scene = bop_id(row, "scene_id");
        const int image = bop_id(row, "im_id");
        if (!whole_split && !scenes.contains(scene)) continue;
        if (row.contains("obj_id")) {
          targets[{scene, image, bop_id(row, "obj_id")}] = bop_id(row, "inst_count");
        } else if (scenes.contains(scene) && scenes.at(scene).images.contains(image)) {
          add_visible(scene, image);
        } else {
          targets[{scene, image, kAnyObject}] = 1;
        }
      }
    } catch (const std::exception& error) {
      fail("cannot read {}: it is truncated or malformed ({:.160})", list.string(), reason_of(error));
    }
    return targets;
  }
  for (const auto& [id, scene] : scenes) {
    for (const auto& [image, labels] : scene.images) add_visible(id, image);
  }
  return targets;
}

}  // namespace posegrad::data
