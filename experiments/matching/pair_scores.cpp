#include "experiments/matching/pair_scores.h"

#include <numeric>

#include "experiments/run/progress.h"
#include "geometry/icp.h"

namespace posegrad::experiments {
namespace {

using geometry::Pose;
using geometry::RgbdView;

constexpr double kLeastOverlap = 0.1;

double degrees_between(const Pose& a, const Pose& b) {
  return geometry::angle_between(a.linear(), b.linear()) / geometry::kDegree;
}

Pose run_icp(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source, const Pose& start,
             geometry::IcpOptions::Metric metric) {
  const double unit = std::clamp(median_depth(target.depth) / 1.5, 0.05, 1.0);  // Finer at close range.
  const auto cloud = [&](const geometry::RgbdFrame& frame) {
    const int width = frame.depth.width / 2;
    const int height = frame.depth.height / 2;
    return cloud_of(resample(frame.depth, width, height),
                    frame.depth_camera.cropped(frame.depth.whole(), width, height), 0.025 * unit);
  };
  return icp(cloud(target), cloud(source), start, {metric, {0.4 * unit, 0.15 * unit, 0.05 * unit}})
      .target_from_source;
}

/// The RMS distance between the source's points under two poses.
double alignment_error(const RgbdView& source, const Pose& a, const Pose& b) {
  double squares = 0;
  double count = 0;
  for (int y = 0; y < source.depth.height; ++y) {
    for (int x = 0; x < source.depth.width; ++x) {
      if (source.depth(x, y) == 0) continue;
      const geometry::Vector3d point = source.point(x, y).cast<double>();
      squares += (a * point - b * point).squaredNorm();
      ++count;
    }
  }
  return std::sqrt(squares / std::max(count, 1.0));
}

/// Match errors are in the pixels of a frame squeezed to 224 x 224, as they were published.
Json score_queries(const NetworkAnswer& answer, const Pose& source_from_target) {
  const Eigen::Array2f scale =
      224 / Eigen::Array2i(answer.source.depth.width, answer.source.depth.height).cast<float>();
  std::vector<double> errors;
  std::array<int, 3> counts{};  // Judged, hidden, right.
  for (const NetworkAnswer::Query& query : answer.queries) {
    const geometry::TrueMatch truth =
        true_match(answer.target, query.pixel.x(), query.pixel.y(), answer.source, source_from_target);
    const bool visible = truth.sight == geometry::TrueMatch::visible;
    if (visible) errors.push_back(((query.found - truth.pixel).array() * scale).matrix().norm());
    if (query.visible && truth.sight != geometry::TrueMatch::unknown)
      counts = {counts[0] + 1, counts[1] + int{!visible}, counts[2] + int{*query.visible == visible}};
  }
  Json json{{"judged", counts[0]}, {"hidden", counts[1]}, {"judged_right", counts[2]}};
  if (!errors.empty())
    json.update({{"mean_px", std::accumulate(errors.begin(), errors.end(), 0.0) / std::ssize(errors)},
                 {"median_px", geometry::median(errors)}});
  return json;
}

/// The numbers that some rows have at a path.
std::vector<double> column_of(const std::vector<Json>& rows, const std::string& path) {
  std::vector<double> column;
  for (const Json& row : rows) {
    const Json cell = row.value(Json::json_pointer(path), Json());
    if (cell.is_boolean()) column.push_back(cell.get<bool>() ? 1 : 0);
    if (cell.is_number()) column.push_back(cell);
  }
  return column;
}

double total_of(const std::vector<double>& column) {
  return std::accumulate(column.begin(), column.end(), 0.0);
}
Json mean_of(const std::vector<double>& column) {
  return column.empty() ? Json() : Json(total_of(column) / std::ssize(column));
}
Json median_of(const std::vector<double>& column) {
  return column.empty() ? Json() : Json(geometry::median(column));
}

std::vector<Json> rows_where(std::vector<Json> rows, const std::function<bool(const Json&)>& wanted) {
  std::erase_if(rows, std::not_fn(wanted));
  return rows;
}

/// `figure` of the pairs that turn by about 10, 20, 30 and 40 degrees: under 15, under 25, under 35, and the
/// rest.
Json by_rotation(const std::vector<Json>& rows, const std::function<Json(const std::vector<Json>&)>& figure) {
  Json bins;
  for (const int bin : {1, 2, 3, 4}) {
    bins[std::to_string(10 * bin)] = figure(rows_where(rows, [&](const Json& row) {
      return std::clamp<long>(std::lround(row["rotation"].get<double>() / 10), 1, 4) == bin;
    }));
  }
  return bins;
}

}  // namespace

PairScorer::PairScorer(std::vector<PairMethod> methods, const Path& model, const Compute& compute)
    : methods_(std::move(methods)) {
  for (const PairMethod method : methods_) {
    if (method == PairMethod::registration) registrar_.emplace(registrar_of(model, compute));
    if (method > PairMethod::registration && method < PairMethod::icp_point && !network_)
      network_ = pair_network(model, compute);
  }
}

Json PairScorer::score(const data::ListedPair& pair) const {
  const geometry::RgbdFrame target = pair.target();
  const geometry::RgbdFrame source = pair.source();
  const std::array small{view_of(target, 128 * 96), view_of(source, 128 * 96)};
  const Pose truth = pair.target_from_source.value_or(Pose::Identity());
  Json row{{"pair", pair.name},
           {"overlap", pair.overlap ? *pair.overlap
                                    : std::min(overlap(small[1], small[0], truth),
                                               overlap(small[0], small[1], truth.inverse()))},
           {"rotation", degrees_between(truth, Pose::Identity())}};

  const Stopwatch network_watch;
  const NetworkAnswer answer = network_ ? network_(target, source) : NetworkAnswer{};
  const double network_seconds = network_watch.seconds();
  if (!answer.queries.empty() && pair.target_from_source)
    row["queries"] = score_queries(answer, truth.inverse());

  using enum geometry::IcpOptions::Metric;
  for (const PairMethod method : methods_) {
    Json& result = row[Json(method).get<std::string>()];
    const Stopwatch watch;
    Pose pose = answer.target_from_source;
    double seconds = network_seconds;
    if (method == PairMethod::registration) {
      const models::Registration found = registrar_.value()(target, source);
      pose = found.target_from_source;
      result = {{"status", found.status}, {"reason", found.reason}};
      seconds = 0;
    } else if (method == PairMethod::uniform) {
      require(answer.with_uniform_weights.has_value(),
              "this model has no matches, so it has no uniform method");
      pose = answer.with_uniform_weights.value_or(pose);
    } else if (method == PairMethod::model_icp) {
      pose = run_icp(target, source, pose, point_to_plane);
    } else if (method != PairMethod::model) {
      pose = run_icp(target, source, Pose::Identity(),
                     method == PairMethod::icp_point ? point_to_point : point_to_plane);
      seconds = 0;
    }
    result["ms"] = 1000 * (seconds + watch.seconds());
    const double degrees = degrees_between(pose, truth);
    const double centimetres = (pose.translation() - truth.translation()).norm() / geometry::kCentimetre;
    const bool labelled = pair.target_from_source.has_value();
    result.update({{"aligned", labelled && degrees <= 5 && centimetres <= 10},
                   {"wrong", !(labelled && degrees <= 15 && centimetres <= 30)}});
    if (labelled)
      result.update(
          {{"deg", degrees}, {"cm", centimetres}, {"rmse_m", alignment_error(small[1], pose, truth)}});
  }
  return row;
}

Json PairScorer::summarize(const std::vector<Json>& rows) const {
  const std::vector<Json> scored =
      rows_where(rows, [](const Json& row) { return row["overlap"] >= kLeastOverlap; });
  const auto means = [&](const std::string& path) {
    return by_rotation(scored, [&](const std::vector<Json>& some) { return mean_of(column_of(some, path)); });
  };
  Json summary{
      {"pairs", scored.size()},
      {"pairs_without_overlap", rows.size() - scored.size()},
      {"pairs_by_rotation", by_rotation(scored, [](const std::vector<Json>& some) { return some.size(); })}};
  for (const PairMethod method : methods_) {
    const std::string name = Json(method);
    const auto column = [&](const std::vector<Json>& some, const char* key) {
      return column_of(some, fmt::format("/{}/{}", name, key));
    };
    const auto count = [&](const std::vector<Json>& some, const char* key) {
      return std::lround(total_of(column(some, key)));
    };
    Json& scores =
        summary["methods"][name] = {{"aligned", count(scored, "aligned")},
                                    {"median_deg", median_of(column(scored, "deg"))},
                                    {"median_cm", median_of(column(scored, "cm"))},
                                    {"median_ms", median_of(column(scored, "ms"))},
                                    {"rmse_m_by_rotation", means(fmt::format("/{}/rmse_m", name))}};
    if (method != PairMethod::registration) continue;
    const std::vector<Json> trusted =
        rows_where(rows, [&](const Json& row) { return row[name]["status"] == "ok"; });
    scores.update({{"ok", trusted.size()},
                   {"ok_but_wrong", count(trusted, "wrong")},
                   {"correct", count(rows, "aligned")},
                   {"correct_and_ok", count(trusted, "aligned")}});
  }
  if (!column_of(scored, "/queries/mean_px").empty())
    summary["match_px_by_rotation"] = {{"mean", means("/queries/mean_px")},
                                       {"median", means("/queries/median_px")}};
  if (const double judged = total_of(column_of(rows, "/queries/judged")); judged > 0) {
    const double hidden = total_of(column_of(rows, "/queries/hidden")) / judged;
    summary["visibility"] = {{"accuracy", total_of(column_of(rows, "/queries/judged_right")) / judged},
                             {"majority_class", std::max(hidden, 1 - hidden)}};
  }
  return summary;
}

}  // namespace posegrad::experiments
