#include "geometry/icp.h"

#include <nanoflann.hpp>

#include <unordered_map>

#include "geometry/motion_equations.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::geometry {
namespace {

/// Finds the target's closest points.
class ClosestPoints {
 public:
  /// What the last search for one moving point found. It holds until the point has moved by `slack`.
  struct Memory {
    Vector3f searched_at = Vector3f::Zero();
    float slack = -1;
    int closest = -1;
  };

  explicit ClosestPoints(const std::vector<Vector3f>& points) : points_(points), tree_(3, *this, {16}) {
    tree_.buildIndex();
  }

  /// The closest point's index; or, if none is within `gate`, possibly -1. The gate may shrink between calls.
  int operator()(const Vector3f& point, float gate, Memory& memory) const {
    if (memory.slack > 0 && (point - memory.searched_at).squaredNorm() < memory.slack * memory.slack)
      return memory.closest;
    const float reach = 1.25F * gate;
    TwoClosest found{{reach * reach, reach * reach}};
    tree_.findNeighbors(found, point.data(), {});
    // A point has to go half the difference before the second closest can be nearer.
    const float slack =
        found.index < 0 ? reach - gate : (std::sqrt(found.squares[1]) - std::sqrt(found.squares[0])) / 2;
    memory = {point, slack, found.index};
    return found.index;
  }

  // For nanoflann.
  size_t kdtree_get_point_count() const { return points_.size(); }
  float kdtree_get_pt(size_t index, size_t axis) const { return points_[index][static_cast<int>(axis)]; }
  static bool kdtree_get_bbox(auto& /*box*/) { return false; }

 private:
  struct TwoClosest {
    std::array<float, 2> squares;
    int index = -1;

    float worstDist() const { return squares[1]; }
    static bool full() { return true; }
    static void sort() {}
    bool addPoint(float square, int candidate) {
      if (square < squares[0]) index = candidate;
      squares = {std::min(square, squares[0]), std::clamp(square, squares[0], squares[1])};
      return true;
    }
  };

  const std::vector<Vector3f>& points_;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, ClosestPoints, float>,
                                      ClosestPoints, 3>
      tree_;
};

struct IcpSums {
  MotionEquations equations;
  double pairs = 0, squares = 0;
};

}  // namespace

PointCloud cloud_of(const DepthImage& depth, const Camera& camera, double voxel) {
  const Raster<Vector3f> normals = normals_of(depth, camera, std::max(static_cast<int>(camera.fx / 100), 1));
  PointCloud cloud;
  std::vector<float> counts;
  std::unordered_map<std::int64_t, size_t> cubes;
  for (int y = 0; y < depth.height; ++y) {
    for (int x = 0; x < depth.width; ++x) {
      if (normals(x, y).isZero()) continue;
      const Vector3f point = camera.lift<float>(static_cast<float>(x), static_cast<float>(y), depth(x, y));
      const auto cube = (point.array() / static_cast<float>(voxel)).floor().cast<std::int64_t>().eval();
      const auto [entry, fresh] =
          cubes.try_emplace((cube.x() * (1 << 20) + cube.y()) * (1 << 20) + cube.z(), counts.size());
      if (fresh) {
        cloud.points.emplace_back(0, 0, 0);
        cloud.normals.emplace_back(0, 0, 0);
        counts.push_back(0);
      }
      cloud.points[entry->second] += point;
      cloud.normals[entry->second] += normals(x, y);
      ++counts[entry->second];
    }
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    cloud.points[i] /= counts[i];
    cloud.normals[i].normalize();
  }
  return cloud;
}

IcpResult icp(const PointCloud& target, const PointCloud& source, const Pose& start,
              const IcpOptions& options) {
  constexpr size_t kPerJob = 256, kCoarsePoints = 1500;
  const bool to_plane = options.metric == IcpOptions::Metric::point_to_plane;
  require(!to_plane || target.normals.size() == target.points.size(),
          "icp: point-to-plane needs the target's normals");
  require(std::ranges::is_sorted(options.gates, std::greater()),
          "icp: the gates have to shrink from round to round");
  IcpResult result{start, 0, std::nan("")};
  if (target.points.empty() || source.points.empty()) return result;
  const ClosestPoints closest(target.points);
  std::vector<ClosestPoints::Memory> memories(source.points.size());

  for (const double& gate : options.gates) {
    const size_t stride = &gate == &options.gates.back() ? 1 : source.points.size() / kCoarsePoints + 1;
    const size_t per_job = stride * kPerJob;
    for (int iteration = 0; iteration < options.most_iterations; ++iteration) {
      const Eigen::Isometry3f pose = result.target_from_source.cast<float>();
      std::vector<IcpSums> parts((source.points.size() - 1) / per_job + 1);
      for_each_job(parts.size(), [&](size_t job) {
        IcpSums sums;
        for (size_t i = job * per_job; i < std::min((job + 1) * per_job, source.points.size()); i += stride) {
          const Vector3f point = pose.linear() * source.points[i] + pose.translation();
          const int partner = closest(point, static_cast<float>(gate), memories[i]);
          if (partner < 0) continue;
          const Vector3f gap = point - target.points[partner];
          if (gap.squaredNorm() > gate * gate) continue;
          const float distance = to_plane ? gap.dot(target.normals[partner]) : gap.norm();
          if (to_plane) {
            sums.equations.add(MotionEquations::row_of(point, target.normals[partner], distance), 1);
          } else {
            sums.equations.add_pull(point, target.points[partner], 1);
          }
          sums.squares += distance * distance;
          ++sums.pairs;
        }
        parts[job] = sums;
      });
      IcpSums total;
      for (const IcpSums& part : parts)
        total = {total.equations += part.equations, total.pairs + part.pairs, total.squares + part.squares};
      const Vector6d motion = total.equations.solve();
      result = {moved_by(motion, result.target_from_source),
                total.pairs / static_cast<double>(source.points.size()),
                std::sqrt(total.squares / total.pairs)};
      if (motion.norm() < 2e-3 * gate) break;
    }
  }
  return result;
}

double mean_closest_distance(const std::vector<Vector3f>& points, const std::vector<Vector3f>& others) {
  const ClosestPoints closest(others);
  double sum = 0;
  for (const Vector3f& point : points) {
    ClosestPoints::Memory memory;
    const int index = closest(point, 1e18F, memory);
    sum += index < 0 ? HUGE_VAL : (point - others[index]).norm();
  }
  return sum / static_cast<double>(points.size());
}

}  // namespace posegrad::geometry
