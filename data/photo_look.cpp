#include "data/photo_look.h"

#include "data/image.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {

Variety Variety::with_everything() const {
  const auto or_else = [](double own, double usual) { return own > 0 ? own : usual; };
  return {true, pictures, true, true, or_else(distance, 0.12), or_else(roll, 30), or_else(occlusion, 0.4)};
}

Mask mask_of(const std::vector<geometry::Shade>& shades, int size) {
  Mask mask{size, size};
  std::ranges::transform(shades, mask.values.begin(),
                         [](const geometry::Shade& shade) { return shade.coverage >= 0.5F; });
  return mask;
}

PhotoLook::PhotoLook(Variety variety) : variety_(std::move(variety)) {
  constexpr size_t kPatterns = 100, kMostPictures = 400;
  Dice dice(kernels::Random(0).fork("backgrounds"));
  if (!variety_.pictures.empty()) {
    variety_.background = true;
    const std::vector<Path> files = images_in(variety_.pictures);
    const size_t count = std::min(files.size(), kMostPictures);
    for (size_t i = 0; i < count; ++i)
      textures_.emplace_back(load_image(files[i * files.size() / count]), dice);
  }
  for (size_t i = 0; i < kPatterns && (variety_.background || variety_.occlusion > 0); ++i)
    textures_.emplace_back(dice);
  if (variety_.light || variety_.blur) faults_.emplace(dice);
}

geometry::Pose PhotoLook::varied(const geometry::Pose& pose, const geometry::Vector3d& middle,
                                 Dice dice) const {
  const double closer = (pose * middle).z() * variety_.distance * dice.within(1);
  const float most_glance = variety_.background ? 0.015F : 0;
  const geometry::Vector3d glance{dice.within(most_glance), dice.within(most_glance), 0};
  const geometry::Matrix3d turn =
      geometry::rotation_by(glance) *
      geometry::rotation_by({0, 0, variety_.roll * geometry::kDegree * dice.within(1)});
  return geometry::make_pose(turn, turn * geometry::Vector3d(0, 0, -closer)) * pose;
}

void PhotoLook::cover(Picture& picture, const Eigen::Vector2f& middle, const Eigen::Vector2f& radii,
                      Dice& dice) const {
  geometry::Image& image = picture.image;
  const Texture& texture = textures_[dice.below(textures_.size())];
  const Eigen::Matrix2f turn = Eigen::Rotation2Df(dice.within(3.2F)).matrix();
  const float zoom = dice.scale(0.2F, 1.2F) * Texture::kSide / static_cast<float>(image.width);
  const Eigen::Array3f plain = 255 * dice.colour();
  const float contrast = dice.between(0.2F, 1);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const Eigen::Vector2f away = turn * (Eigen::Vector2i(x, y).cast<float>() - middle);
      if (away.cwiseQuotient(radii).squaredNorm() >= 1) continue;
      image.set(x, y,
                plain + contrast * (texture.at(zoom * away.x(), zoom * away.y(), zoom).head<3>() - plain));
      picture.visible(x, y) = 0;
    }
  }
}

Picture PhotoLook::picture(const geometry::Mesh& mesh, const geometry::Pose& pose,
                           const geometry::Camera& camera, int size, Dice dice) const {
  const auto side = static_cast<float>(size);
  Picture picture{{size, size}, {}, {size, size}};
  geometry::Image& image = picture.image;
  const auto blot = [&](float away, float largest) {
    const Eigen::Vector2f middle =
        Eigen::Vector2f(0.5F, 0.5F) + Eigen::Rotation2Df(dice.within(3.2F)) * Eigen::Vector2f(away, 0);
    cover(picture, side * middle, side * dice.three_between(largest / 4, largest).head<2>(), dice);
  };
  if (variety_.background) {
    cover(picture, side * dice.three_between(0, 1).head<2>(), Eigen::Vector2f::Constant(2 * side), dice);
    for (int i = dice.below(5); i > 0; --i) blot(dice.between(0.2F, 0.5F), 0.25F);
  }
  geometry::Lamp lamp;
  Eigen::Array3f colour(235, 230, 220);
  if (variety_.light) {
    lamp = {geometry::Vector3d{dice.within(1.5F), dice.within(1.5F), -1}.normalized(),
            dice.between(0.15F, 0.75F)};
    colour = 255 * (0.15F + 0.85F * dice.colour());
  }
  const std::vector<geometry::Shade> shades = rasterize(mesh, pose, camera, size, size, lamp);
  for (int i = 0; const geometry::Shade& shade : shades) {
    if (shade.coverage > 0)
      image.set(i % size, i / size,
                image.get(i % size, i / size) * (1 - shade.coverage) + colour * shade.brightness);
    ++i;
  }
  picture.visible = picture.object = mask_of(shades, size);
  if (dice.chance(variety_.occlusion)) blot(dice.between(0.15F, 0.35F), 0.22F);
  if (faults_ && variety_.blur) SensorFaults::blur(image, dice);
  if (faults_ && variety_.light) faults_->expose(image, dice);
  return picture;
}

}  // namespace posegrad::data
