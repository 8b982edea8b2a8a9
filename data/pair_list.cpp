#include "data/pair_list.h"

#include "data/readers.h"
#include "data/rooms.h"
#include "data/sensor_faults.h"
#include "data/table.h"
#include "tensor/error.h"

namespace posegrad::data {

std::vector<ListedPair> read_pair_list(const Path& file, const Sensor& stated,
                                       std::vector<Skipped>* skipped) {
  std::vector<std::string> columns{"target_color", "target_depth", "source_color", "source_depth"};
  for (int i = 0; i < 12; ++i) columns.push_back(fmt::format("t{}{}", i / 4, i % 4));
  const Table table(file, columns, {"overlap"});
  if (skipped != nullptr) *skipped = table.summaries();
  const Path folder = absolute(file).parent_path();
  const Sensor sensor = stated.or_else(sensor_beside(file));
  sensor.require_complete();

  std::vector<ListedPair> pairs;
  for (size_t row = 0; row < table.rows(); ++row) {
    const auto loader = [&](const std::string& side) {
      return [sensor, color = folder / table.text(row, side + "_color"),
              depth = folder / table.text(row, side + "_depth")] { return sensor.load(color, depth); };
    };
    geometry::Pose pose = geometry::Pose::Identity();
    for (int i = 0; i < 12; ++i) pose(i / 4, i % 4) = table.number(row, columns[4 + i]);
    require(fault_in(pose).empty(), "cannot use {}: {}", table.place(row), fault_in(pose));
    pose.linear() = geometry::nearest_rotation(pose.linear());
    pairs.push_back({table.place(row), loader("target"), loader("source"), pose,
                     table.has("overlap") ? std::optional(table.number(row, "overlap")) : std::nullopt});
  }
  return pairs;
}

std::vector<ListedPair> pairs_along(RgbdSequence sequence, const std::vector<int>& gaps, int most,
                                    size_t first) {
  const auto shared = std::make_shared<const RgbdSequence>(std::move(sequence));
  const std::vector<RgbdRecord>& records = shared->records;
  std::vector<ListedPair> pairs;
  for (const int gap : gaps) {
    const auto starts = std::ssize(records) - static_cast<std::ptrdiff_t>(first) - gap;
    const auto count = std::min<std::ptrdiff_t>(most, starts);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      const size_t target = first + (2 * i + 1) * starts / (2 * count);
      const size_t source = target + gap;
      const auto& world_from_target = records[target].world_from_camera;
      const auto& world_from_source = records[source].world_from_camera;
      if (!world_from_target || !world_from_source) continue;
      pairs.push_back({fmt::format("{} + {}", records[target].name, gap),
                       [=] { return shared->load(target); }, [=] { return shared->load(source); },
                       world_from_target->inverse() * *world_from_source});
    }
  }
  return pairs;
}

std::vector<ListedPair> room_pairs(int count) {
  const kernels::Random random = kernels::Random(0).fork("held-out rooms");
  const auto textures = std::make_shared<std::vector<Texture>>();
  Dice dice(random);
  for (int i = 0; i < 120; ++i) textures->emplace_back(dice);
  const auto faults = std::make_shared<const SensorFaults>(dice);
  const auto draw = [=](int i, int width, int height) {
    Dice own(random.fork(i));
    geometry::ViewPair pair = Room(*textures, own).view_pair(width, height, 0.3F, own);
    faults->spoil_depth(pair, own);
    faults->spoil_colour(pair.target.color, own);
    faults->spoil_colour(pair.source.color, own);
    return pair;
  };
  const auto frame_of = [](const geometry::RgbdView& view) {
    return geometry::RgbdFrame{view.color, view.depth, view.camera, view.camera};
  };
  std::vector<ListedPair> pairs(count);
  for (int i = 0; i < count; ++i) {
    // The pose does not depend on the size.
    pairs[i] = {fmt::format("room {}", i), [=] { return frame_of(draw(i, 640, 480).target); },
                [=] { return frame_of(draw(i, 640, 480).source); }, draw(i, 40, 30).target_from_source};
  }
  return pairs;
}

ListedPair demo_pair() { return room_pairs(9).back(); }

void save_demo_pair(const Path& folder, int frames) {
  const ListedPair pair = demo_pair();
  const auto view = [](const geometry::RgbdFrame& frame) {
    return geometry::RgbdView{frame.depth_camera, frame.color, frame.depth};
  };
  const std::array views{view(pair.target()), view(pair.source())};
  const std::array poses{geometry::Pose::Identity(),
                         pair.target_from_source.value_or(geometry::Pose::Identity())};
  for (int i = 0; i < frames; ++i) save_view(folder, i, views.at(i % 2), poses.at(i % 2));
}

std::vector<ListedPair> strangers(const std::vector<ListedPair>& first, const std::vector<ListedPair>& second,
                                  int count) {
  std::vector<ListedPair> pairs;
  const kernels::Random random(first.size() + second.size());
  for (int i = 0; i < count && !first.empty() && !second.empty(); ++i) {
    const ListedPair& a = first[random.bits(2 * i) % first.size()];
    const ListedPair& b = second[random.bits(2 * i + 1) % second.size()];
    pairs.push_back({a.name + " with " + b.name, a.target, b.source, {}, 0});
  }
  return pairs;
}

}  // namespace posegrad::data
