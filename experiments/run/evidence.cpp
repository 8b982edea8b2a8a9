#include "experiments/run/evidence.h"

#include "geometry/mesh_evidence.h"

namespace posegrad::experiments {
namespace {

using geometry::KeyViews;

constexpr const char* kThumbnails = "posegrad.key_views.images";
constexpr const char* kKeyPoses = "posegrad.key_views.poses";
constexpr const char* kVertices = "posegrad.mesh.vertices";
constexpr const char* kTriangles = "posegrad.mesh.triangles";

/// In fp32, a row for each item.
template <class Item>
Tensor table_of(const std::vector<Item>& items, int64_t columns, const auto& number_at) {
  std::vector<double> numbers;
  for (const Item& item : items) {
    for (int i = 0; i < columns; ++i) numbers.push_back(number_at(item, i));
  }
  return from_values({std::ssize(items), columns}, numbers);
}

/// A column for each of the tensor's rows.
Eigen::MatrixXd columns_of(const Tensor& table, int64_t length) {
  require(table.columns() == length, "a table has {} columns, not {}", table.columns(), length);
  Eigen::MatrixXd columns = Eigen::MatrixXd::Map(values_of(table).data(), length, table.rows());
  require(columns.allFinite(), "a number is not finite");
  return columns;
}

KeyViews read_key_views(const nn::NamedTensors& tensors, const Json& facts, const ModelCard& card) {
  std::vector<geometry::Pose> poses;
  const Eigen::MatrixXd numbers = columns_of(tensors.at(kKeyPoses), 12);
  for (int view = 0; view < numbers.cols(); ++view) {
    poses.emplace_back(geometry::Pose::Identity()).affine() =
        Eigen::Matrix<double, 3, 4, Eigen::RowMajor>::Map(numbers.col(view).data());
  }
  const std::vector<std::byte> bytes = bytes_of(tensors.at(kThumbnails));
  require(bytes.size() == poses.size() * KeyViews::kSide * KeyViews::kSide, "a key view has no image");
  const auto* pixels = reinterpret_cast<const std::uint8_t*>(bytes.data());
  KeyViews views{{pixels, pixels + bytes.size()}, poses, card.symmetries, thumbnail_camera(card)};
  views.depth = facts.at("depth");
  if (facts.contains("pivot")) views.pivot = facts["pivot"].get<geometry::Vector3d>();
  return views;
}

geometry::Mesh read_mesh(const nn::NamedTensors& tensors) {
  const Eigen::MatrixXd vertices = columns_of(tensors.at(kVertices), 3);
  const Eigen::MatrixXd corners = columns_of(tensors.at(kTriangles), 3);
  require(corners.minCoeff() >= 0 && corners.maxCoeff() < static_cast<double>(vertices.cols()),
          "a triangle has no vertex");
  geometry::Mesh mesh;
  for (const auto vertex : vertices.colwise()) mesh.vertices.emplace_back(vertex);
  for (const auto triangle : corners.colwise())
    Eigen::Vector3i::Map(mesh.triangles.emplace_back().data()) = triangle.cast<int>();
  return mesh;
}

}  // namespace

geometry::Camera thumbnail_camera(const ModelCard& card) {
  const double side = card.layout.size;
  return card.camera.cropped({0, 0, side, side}, KeyViews::kSide, KeyViews::kSide);
}

void Evidence::check(Prediction& prediction, const data::Image& image, const geometry::Camera& camera) const {
  if (key_views)
    prediction.verdict.check(key_views->likeness(image, prediction.camera_from_world), least_likeness,
                             "the image is unlike the training views near this pose");
  if (mesh) check_edges(prediction, *mesh, image, camera, least_edge_fit);
}

void check_edges(Prediction& prediction, const geometry::Mesh& mesh, const data::Image& image,
                 const geometry::Camera& camera, double least) {
  prediction.verdict.check(edge_fit(mesh, prediction.camera_from_world, image, camera), least,
                           "the image lacks the edges that the mesh has at this pose");
}

void Evidence::write_to(nn::Archive& archive) const {
  nn::NamedTensors& tensors = archive.tensors;
  for (const char* name : {kThumbnails, kKeyPoses, kVertices, kTriangles}) tensors.erase(name);
  Json facts{{"least_likeness", least_likeness},
             {"least_edge_fit", least_edge_fit},
             {"least_photograph_fit", least_photograph_fit}};
  if (key_views) {
    const Shape shape{std::ssize(key_views->poses), KeyViews::kSide, KeyViews::kSide};
    set_bytes(tensors[kThumbnails] = Tensor(shape, DType::u8, Device::cpu),
              std::as_bytes(std::span(key_views->pixels)));
    tensors[kKeyPoses] =
        table_of(key_views->poses, 12, [](const geometry::Pose& pose, int i) { return pose(i / 4, i % 4); });
    facts["depth"] = key_views->depth;
    if (key_views->pivot) facts["pivot"] = *key_views->pivot;
  }
  if (mesh) {
    const auto element = [](const auto& three, int i) { return three[i]; };
    tensors[kVertices] = table_of(mesh->vertices, 3, element);
    tensors[kTriangles] = table_of(mesh->triangles, 3, element);
  }
  archive.metadata["evidence"] = to_text(facts);
}

std::optional<Evidence> Evidence::read_from(const nn::Archive& archive, const ModelCard& card,
                                            const Path& file) {
  const bool has_views = archive.tensors.contains(kThumbnails);
  const bool has_mesh = archive.tensors.contains(kVertices);
  if (!has_views && !has_mesh) return std::nullopt;
  const Json facts = metadata_of(archive, "evidence", file);
  try {
    Evidence evidence{.least_likeness = facts.at("least_likeness"),
                      .least_edge_fit = facts.at("least_edge_fit"),
                      .least_photograph_fit = facts.at("least_photograph_fit")};
    if (has_views) evidence.key_views = read_key_views(archive.tensors, facts, card);
    if (has_mesh) evidence.mesh = read_mesh(archive.tensors);
    return evidence;
  } catch (const std::exception& error) {
    fail("cannot read {}: its evidence is damaged ({})", file.string(), error.what());
  }
}

}  // namespace posegrad::experiments
