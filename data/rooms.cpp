#include "data/rooms.h"

#include <algorithm>

namespace posegrad::data {

using Eigen::Vector3f;

/// Fills a room. A `Place` is a frame whose origin is on a surface, and whose z points away from it.
class Furnisher {
 public:
  Furnisher(Room& room, std::span<const Texture> textures, Dice& dice)
      : room_(room),
        textures_(textures),
        dice_(dice),
        plainness_(dice.between(0, 0.7F)),
        clutter_(dice.chance(0.13) ? 0 : dice.between(0.25F, 1.2F)) {}

  void furnish() {
    const float extent = dice_.chance(clutter_ == 0 ? 0.6 : 0.1) ? 7 : 3.5F;
    const Vector3f corner{dice_.between(1.3F, extent), dice_.between(1.3F, extent),
                          dice_.between(2.3F, 3.6F)};
    room_.inside_ = {Vector3f(-corner.x(), -corner.y(), 0), corner};
    room_.scene_.lamp =
        corner.array() * Eigen::Array3f{dice_.within(0.8F), dice_.within(0.8F), dice_.between(0.5F, 0.95F)};
    room_.scene_.ambient = dice_.between(0.3F, 0.85F);
    add(Place::Identity(), {0, 0, -0.1F}, {2 * corner.x(), 2 * corner.y(), 0.1F},
        material(dice_.scale(1.5F, 6)));
    add(Place::Identity(), {0, 0, corner.z()}, {2 * corner.x(), 2 * corner.y(), 0.1F}, material(3));
    const Material paint = material(dice_.scale(2, 6), 0.65F);
    for (int side = 0; side < 4; ++side) {
      const Place foot = Eigen::AngleAxisf(kQuarterTurn * static_cast<float>(side), Vector3f::UnitZ()) *
                         Eigen::Translation3f(0, corner[1 - side % 2], 0);
      add_wall(foot, corner[side % 2], dice_.chance(0.75) ? paint : material(dice_.scale(2, 6)));
    }
    for (int i = 1 + some(7); i > 0; --i)
      add_furniture(moved(Place::Identity(),
                          {dice_.within(corner.x() * 0.6F), dice_.within(corner.y() * 0.6F), 0},
                          dice_.within(3.2F)));
    for (int i = some(8); i > 0; --i) add_things(Place::Identity(), 2 * corner.head<2>(), 1, 0.5F);
  }

 private:
  using Place = Eigen::Isometry3f;
  static constexpr float kQuarterTurn = std::numbers::pi_v<float> / 2;

  static Place moved(const Place& place, const Vector3f& shift, float turn = 0, int axis = 2) {
    return place * Eigen::Translation3f(shift) * Eigen::AngleAxisf(turn, Vector3f::Unit(axis));
  }

  /// Up to `most`, in the most cluttered room.
  int some(int most) {
    return static_cast<int>(dice_.between(0, 1) * clutter_ * static_cast<float>(most + 1) +
                            dice_.between(0, 0.5F));
  }

  /// Its texture repeats every `metres`.
  Material material(float metres, float plainness = -1) {
    const bool plain = dice_.chance(plainness < 0 ? plainness_ : plainness);
    return {dice_.colour(),
            &textures_[dice_.below(textures_.size())],
            plain ? dice_.scale(0.005F, 0.15F) : dice_.between(0.5F, 1),
            Texture::kSide / metres,
            {dice_.between(0, Texture::kSide), dice_.between(0, Texture::kSide)},
            dice_.chance(0.35) ? dice_.between(0.05F, 0.5F) : 0};
  }

  /// A solid whose base is centred on `foot`.
  void add(const Place& place, const Vector3f& foot, const Vector3f& size, Material look,
           Solid::Shape shape = Solid::Shape::box) {
    look.texel_offset += dice_.between(0, Texture::kSide);
    room_.scene_.solids.push_back({moved(place, foot + Vector3f(0, 0, size.z() / 2)), size / 2, look, shape});
  }

  /// The wall lies along the x of `foot`, and the room towards its -y.
  void add_wall(const Place& foot, float half_length, const Material& paint) {
    const float height = room_.inside_.max().z();
    add(foot, {0, 0.05F, 0}, {2 * half_length, 0.1F, height}, paint);
    if (dice_.chance(0.5))
      add(foot, {0, 0, 0}, {2 * half_length, 0.03F, dice_.between(0.05F, 0.15F)}, material(2));
    for (int i = some(9); i > 0; --i) {  // Pictures, doors, windows and cupboards.
      const Vector3f size{dice_.scale(0.1F, 1.3F), dice_.chance(0.8) ? dice_.scale(0.005F, 0.1F) : 0.6F,
                          dice_.scale(0.12F, 1.8F)};
      const Vector3f base{dice_.within(half_length), 0, dice_.between(0, 2.2F - size.z())};
      add(foot, base, size, material(size.maxCoeff() * dice_.scale(1, 2), 0.25F));
      if (dice_.chance(0.4)) room_.sights_.push_back(foot * (base + Vector3f(0, -0.1F, size.z() / 2)));
    }
    for (int i = some(4); i > 0; --i) add_furniture(moved(foot, {dice_.within(half_length), -0.3F, 0}));
  }

  /// Its front faces -y.
  void add_furniture(const Place& place) {
    const Material look = material(dice_.scale(0.8F, 3));
    const int kind = dice_.below(11);
    const Vector3f size = kind < 4   ? add_cupboard(place, look)
                          : kind < 6 ? add_table(place, look)
                          : kind < 8 ? add_seat(place, look)
                          : kind < 9 ? add_shelves(place, look)
                                     : add_heap(place, look);
    room_.sights_.push_back(place * Vector3f(0, 0, std::min(size.z() * dice_.between(0.4F, 1), 1.5F)));
  }

  Vector3f add_cupboard(const Place& place, const Material& look) {
    Vector3f size{dice_.scale(0.3F, 2), dice_.between(0.3F, 0.85F), dice_.scale(0.35F, 1.6F)};
    add(place, {0, 0, 0}, size, look);
    const Eigen::Array2i doors{dice_.below(4), 1 + dice_.below(4)};
    const Eigen::Array2f pitch = Eigen::Array2f(size.x(), size.z()) / doors.max(1).cast<float>();
    const Material front = dice_.chance(0.6) ? look : material(1);
    const Material handle = material(1);
    for (int i = 0; i < doors.prod(); ++i) {
      const Eigen::Array2f corner = Eigen::Array2i(i % doors.x(), i / doors.x()).cast<float>() * pitch;
      const Vector3f base{corner.x() + (pitch.x() - size.x()) / 2, -size.y() / 2, corner.y()};
      add(place, base, {pitch.x() - 0.015F, 0.03F, pitch.y() - 0.015F}, front);
      add(place, base + Vector3f(0, 0, 0.7F * pitch.y()), {0.12F, 0.08F, 0.02F}, handle);
    }
    add_things(moved(place, {0, 0, size.z()}), size.head<2>(), some(8));
    return size;
  }

  void add_legs(const Place& place, const Vector3f& size) {
    const Material look = material(1);
    const float thickness = dice_.between(0.02F, 0.07F);
    for (const float x : {-0.45F, 0.45F}) {
      for (const float y : {-0.45F, 0.45F})
        add(place, {x * size.x(), y * size.y(), 0}, {thickness, thickness, size.z()}, look);
    }
  }

  Vector3f add_table(const Place& place, const Material& look) {
    Vector3f size{dice_.between(0.6F, 2), dice_.between(0.5F, 1.1F), dice_.between(0.45F, 0.9F)};
    add_legs(place, size);
    add(place, {0, 0, size.z()}, {size.x(), size.y(), 0.04F}, look,
        dice_.chance(0.2) ? Solid::Shape::cylinder : Solid::Shape::box);
    add_things(moved(place, {0, 0, size.z() + 0.04F}), size.head<2>(), some(24));
    room_.sights_.push_back(place * Vector3f(0, 0, size.z()));
    return size;
  }

  Vector3f add_seat(const Place& place, const Material& look) {
    const bool sofa = dice_.chance(0.3);
    const Vector3f size{sofa ? dice_.between(0.8F, 2) : 0.45F, sofa ? 0.8F : 0.45F, 0.42F};
    const float padding = sofa ? 0.3F : dice_.between(0.02F, 0.08F);
    add_legs(place, size);
    add(place, {0, 0, 0.45F - padding}, {size.x(), size.y(), padding}, look);
    const Place back = moved(place, {0, size.y() / 2, 0.45F}, -dice_.between(0, 0.3F), 0);
    const int slats = sofa ? 1 : 1 + dice_.below(4);
    const float pitch = dice_.between(0.35F, 0.55F) / static_cast<float>(slats);
    for (int i = 0; i < slats; ++i)
      add(back, {0, 0, pitch * static_cast<float>(i)},
          {size.x(), 0.6F * padding, slats == 1 ? pitch : 0.6F * pitch}, look);
    for (const float x : {-0.5F, 0.5F})
      add(sofa ? place : back, {x * size.x(), 0, 0},
          sofa ? Vector3f(0.2F, 0.8F, 0.62F) : Vector3f(0.03F, 0.03F, 0.45F), look);
    return size + Vector3f(0, 0, 0.4F);
  }

  Vector3f add_shelves(const Place& place, const Material& look) {
    Vector3f size{dice_.between(0.5F, 1.5F), 0.35F, dice_.between(0.8F, 2.1F)};
    for (const float x : {-0.5F, 0.5F}) add(place, {x * size.x(), 0, 0}, {0.03F, size.y(), size.z()}, look);
    const int boards = 2 + dice_.below(4);
    for (int i = 0; i <= boards; ++i) {
      const Place board = moved(place, {0, 0, size.z() * static_cast<float>(i) / static_cast<float>(boards)});
      add(board, {0, 0, -0.03F}, {size.x(), size.y(), 0.03F}, look);
      add_things(board, size.head<2>(), some(8));
    }
    return size;
  }

  /// Lumps at all angles, which stand for plants, bags and machines.
  Vector3f add_heap(const Place& place, const Material& look) {
    const float extent = dice_.scale(0.25F, 0.9F);
    for (int i = 1 + dice_.below(12); i > 0; --i) {
      const Vector3f middle = extent * (dice_.three_between(-0.4F, 0.4F) + Eigen::Array3f(0, 0, 0.4F));
      const Place turned = moved(place, middle, dice_.within(3.2F));
      const Place tilted = moved(turned, {0, 0, 0}, dice_.within(1.5F), 0);
      const Vector3f size = extent * dice_.three_between(-2.3F, 0).exp();
      const Material own = dice_.chance(0.5) ? look : material(extent);
      add(tilted, {0, 0, -size.z() / 2}, size, own, static_cast<Solid::Shape>(dice_.below(3)));
    }
    return Vector3f::Constant(extent);
  }

  /// Papers, cables, books, cups and screens, on a surface of the size `area`.
  void add_things(const Place& place, const Eigen::Vector2f& area, int count, float largest = 0.3F) {
    for (int i = 0; i < count; ++i) {
      const Vector3f foot{dice_.within(0.45F * area.x()), dice_.within(0.45F * area.y()), 0};
      const Place own = moved(place, foot, dice_.within(3.2F));
      Vector3f size = largest * dice_.three_between(-1.8F, 0).exp();
      const int kind = dice_.below(10);
      if (kind < 2) size = {0.21F, 0.3F, dice_.scale(0.001F, 0.04F)};
      if (kind == 2) size = {4 * size.x(), 0.01F, 0.01F};
      if (kind == 3) size = {1.5F * size.x() + 0.1F, 0.03F, size.z() + 0.15F};
      add(own, {0, 0, 0}, size, material(size.maxCoeff() * dice_.scale(1, 3), 0.35F),
          static_cast<Solid::Shape>(std::max(kind - 7, 0)));
    }
  }

  Room& room_;
  std::span<const Texture> textures_;
  Dice& dice_;
  float plainness_, clutter_;
};

Room::Room(std::span<const Texture> textures, Dice& dice) { Furnisher(*this, textures, dice).furnish(); }

geometry::ViewPair Room::view_pair(int width, int height, float most_roll, Dice& dice) const {
  const double focal_length = dice.between(0.68F, 1.05F) * static_cast<float>(width);
  const geometry::Camera camera = geometry::Camera::centred(focal_length, width, height);
  const auto is_good = [&](const geometry::Pose& world_from_camera) {
    const Vector3f centre = world_from_camera.translation().cast<float>();
    return inside_.contains(centre) && scene_.is_free(centre, 0.2F);
  };
  const auto glimpse = [&](const geometry::Pose& pose) {
    return scene_.render(pose, camera.cropped({0, 0, 1.0 * width, 1.0 * height}, 28, 20), 28, 20);
  };

  std::array<geometry::Pose, 2> poses;  // world_from_camera
  for (int attempt = 0; attempt < 200; ++attempt) {
    const geometry::Vector3d sight = sights_[dice.below(sights_.size())].cast<double>();
    const Eigen::Array3f orbit{dice.scale(0.7F, 3.8F), dice.within(3.2F), dice.between(-0.15F, 0.95F)};
    const float spread = dice.between(0.35F, 1.15F);
    const float roll = dice.chance(0.2) ? most_roll : std::min(most_roll, 0.15F);
    for (geometry::Pose& pose : poses) {
      const Eigen::Array3f change = spread * dice.three_between(-1, 1);
      const geometry::Vector3d glance{spread * dice.within(0.35F), spread * dice.within(0.6F), 0};
      pose = geometry::orbiting(sight, orbit[0] * std::exp(0.35F * change[0]), orbit[1] + 0.65F * change[1],
                                orbit[2] + 0.3F * change[2])
                 .inverse();
      pose.rotate(geometry::rotation_by(glance) * geometry::rotation_by({0, 0, dice.within(roll)}));
    }
    if (!is_good(poses[0]) || !is_good(poses[1])) continue;
    const geometry::RgbdView target = glimpse(poses[0]);
    if (median_depth(target.depth) > 0.55 &&
        overlap(target, glimpse(poses[1]), poses[1].inverse() * poses[0]) > 0.08)
      break;
  }
  return {scene_.render(poses[0], camera, width, height), scene_.render(poses[1], camera, width, height),
          poses[0].inverse() * poses[1]};
}

}  // namespace posegrad::data
