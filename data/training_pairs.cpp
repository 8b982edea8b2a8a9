#include "data/training_pairs.h"

#include <algorithm>
#include <map>

#include "data/rooms.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

constexpr float kMostRoll = 32 * geometry::kDegree;

/// The published rule.
bool is_too_far(const geometry::Pose& motion) {
  return geometry::angle_between(motion.linear(), geometry::Matrix3d::Identity()) > 30 * geometry::kDegree &&
         motion.translation().norm() > 0.3;
}

/// Paints both views in other colours.
void swap_channels(geometry::ViewPair& pair, int first, int second) {
  for (Image* image : {&pair.target.color, &pair.source.color}) {
    for (size_t i = 0; i < image->pixels.size(); i += 3)
      std::swap(image->pixels[i + first], image->pixels[i + second]);
  }
}

}  // namespace

TrainingPairs::TrainingPairs(std::vector<RgbdSequence> sequences, PairOptions options)
    : sequences_(std::move(sequences)), options_(std::move(options)) {
  for (size_t i = 0; i < sequences_.size(); ++i) add_pairs(i);
  require(options_.rooms == 1 || !pairs_.empty(),
          "no two frames with poses are {} frames apart and near enough to pair: choose other --gaps",
          fmt::join(options_.gaps, " or "));

  constexpr size_t kCacheBytes = size_t{2} << 30;
  const int pixels = 2 * options_.width * options_.height;  // Enough to turn and zoom.
  views_.emplace(frames_.size(), kCacheBytes / 7 / pixels, [this, pixels](size_t i) {
    return view_of(sequences_[frames_[i].sequence].load(frames_[i].record), pixels);
  });
  if (options_.rooms == 0) return;

  constexpr size_t kPatterns = 320, kMostPhotographs = 200;
  const size_t photographs = std::min(frames_.size(), kMostPhotographs);
  std::vector<std::optional<Texture>> made((photographs == 0 ? kPatterns / 4 : kPatterns) + photographs);
  for_each_job(made.size(), [&](size_t i) {
    Dice dice(kernels::Random(i).fork("texture"));
    made[i] =
        i < photographs ? Texture((*views_)[i * frames_.size() / photographs]->color, dice) : Texture(dice);
  });
  for (std::optional<Texture>& texture : made) textures_.push_back(std::move(texture.value()));
}

const geometry::Pose& TrainingPairs::pose_of(size_t frame) const {
  return sequences_[frames_[frame].sequence].records[frames_[frame].record].world_from_camera.value();
}

void TrainingPairs::add_pairs(size_t sequence) {
  const std::vector<RgbdRecord>& records = sequences_[sequence].records;
  std::map<size_t, size_t> frame_of;
  for (size_t i = 0; i < sequences_[sequence].first_held_out(); ++i) {
    if (!records[i].world_from_camera) continue;
    const size_t frame = frame_of[i] = frames_.size();
    frames_.push_back({sequence, i});
    for (const int gap : options_.gaps) {
      const auto earlier = frame_of.find(i - gap);
      if (earlier != frame_of.end() && !is_too_far(pose_of(earlier->second).inverse() * pose_of(frame)))
        pairs_.push_back({earlier->second, frame});
    }
  }
}

geometry::ViewPair TrainingPairs::real_pair(Dice& dice) const {
  const int width = options_.width;
  const int height = options_.height;
  std::array<size_t, 2> frames = pairs_[dice.below(pairs_.size())];
  if (!options_.augment) {
    return {resized(*(*views_)[frames[0]], width, height), resized(*(*views_)[frames[1]], width, height),
            pose_of(frames[0]).inverse() * pose_of(frames[1])};
  }
  if (dice.chance(0.25)) frames[1] = frames[0];  // Its labels are exact, as no sequence's are.
  const geometry::Matrix3d mirror = geometry::Vector3d(dice.chance(0.5) ? -1 : 1, 1, 1).asDiagonal();
  const float roll = dice.chance(0.25) ? kMostRoll : 0.12F;
  std::array<geometry::RgbdView, 2> views;
  std::array<geometry::Pose, 2> poses;
  for (int i = 0; i < 2; ++i) {
    const auto view = (*views_)[frames[i]];
    const geometry::Matrix3d turn =
        mirror * geometry::rotation_by({dice.within(0.08F), dice.within(0.12F), dice.within(roll)});
    const double fit =
        view->camera.fx * std::max(1.0 * width / view->depth.width, 1.0 * height / view->depth.height);
    views[i] = turned(*view, turn, geometry::Camera::centred(fit * dice.scale(0.95F, 1.4F), width, height),
                      width, height);
    poses[i] = pose_of(frames[i]) * geometry::make_pose(turn.transpose(), {0, 0, 0});
  }
  return {std::move(views[0]), std::move(views[1]), poses[0].inverse() * poses[1]};
}

geometry::ViewPair TrainingPairs::draw(kernels::Random random) const {
  Dice dice(random);
  const bool generated = dice.chance(options_.rooms);
  geometry::ViewPair pair =
      generated ? Room(textures_, dice)
                      .view_pair(options_.width, options_.height, options_.augment ? kMostRoll : 0.1F, dice)
                : real_pair(dice);
  if (!generated && !options_.augment) return pair;
  if (dice.chance(generated ? 0.95 : 0.2)) faults_.spoil_depth(pair, dice);
  const std::array channels{dice.below(3), dice.below(3)};
  swap_channels(pair, channels[0], channels[1]);
  faults_.spoil_colour(pair.target.color, dice);
  faults_.spoil_colour(pair.source.color, dice);
  return pair;
}

}  // namespace posegrad::data
