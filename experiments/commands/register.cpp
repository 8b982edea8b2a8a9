#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/matching/matcher_training.h"
#include "experiments/report/match_pictures.h"
#include "experiments/run/progress.h"
#include "models/tracker.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

/// One registration touches some 70 MB for the first time, and 13,000 page faults would take a third of its
/// time. So all threads share one heap, in huge pages.
void grow_heap_in_huge_pages() {
  constexpr int kRoom = 128 << 20;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, kRoom / 4);
  mallopt(M_TOP_PAD, kRoom);
  auto* const old_end = static_cast<char*>(sbrk(0));
  void* volatile block = malloc(kRoom / 8);
  free(block);
  madvise(old_end, static_cast<char*>(sbrk(0)) - old_end, MADV_HUGEPAGE);
}

std::string in_words(const geometry::WeakDirection& direction) {
  if (!direction.turn) return fmt::format("sliding along ({:.2f})", fmt::join(direction.axis, ", "));
  return fmt::format("turning about ({:.2f}) through ({:.2f})", fmt::join(direction.axis, ", "),
                     fmt::join(direction.point, ", "));
}

Answer answer_for(const models::Registration& result, double milliseconds) {
  const geometry::Agreement& agreement = result.agreement;
  const bool measured = result.status != Status::failed;
  Answer answer{
      {{"status", result.status},
       {"reason", result.reason},
       {"T_target_from_source", result.target_from_source},
       {"overlap", {{"target", agreement.target_overlap}, {"source", agreement.source_overlap}}},
       {"residual", measured ? Json(agreement.residual) : Json()},
       {"matches", std::lround(result.support)},
       {"information", geometry::Matrix6d(measured ? agreement.information : geometry::Matrix6d::Zero())},
       {"weak_directions", Json::array()},
       {"milliseconds", milliseconds}},
      describe_verdict(result.status, result.reason),
      result.status == Status::ok ? Answer::success : Answer::untrustworthy};
  answer.text += fmt::format(
      "\n{}T_target_from_source takes a point in the source's depth camera to the target's, in metres:{}",
      measured ? "" : "Only a guess: ", describe_matrix(result.target_from_source.matrix()));
  if (!measured) return answer;
  answer.text += fmt::format(
      "\nOverlap: {:.0f}% of the target, {:.0f}% of the source. Residual: {:.1f} mm. Matches: {:.0f}. Time: "
      "{:.0f} ms.",
      100 * agreement.target_overlap, 100 * agreement.source_overlap, 1000 * agreement.residual,
      result.support, milliseconds);
  answer.text += "\nInformation, for a shift (m) and then a turn (rad) in the target's frame:" +
                 describe_matrix(agreement.information, 0);
  for (const geometry::WeakDirection& direction : agreement.weak_directions) {
    answer.json["weak_directions"].push_back({{"kind", direction.turn ? "rotation" : "translation"},
                                              {"axis", direction.axis},
                                              {"point", direction.point}});
    answer.text += "\nFree: " + in_words(direction);
  }
  return answer;
}

std::string tum_line(double time, const geometry::Pose& world_from_camera) {
  const Eigen::Quaterniond rotation(world_from_camera.linear());
  return fmt::format("{:.6f} {:.6f} {:.8f}\n", time, fmt::join(world_from_camera.translation(), " "),
                     fmt::join(rotation.normalized().coeffs(), " "));
}

/// Reads and prepares several frames side by side, and tracks them in turn.
std::vector<models::Tracker::Step> track_records(const data::RgbdSequence& sequence,
                                                 const std::vector<size_t>& records,
                                                 const models::Registrar& registrar,
                                                 models::Tracker& tracker) {
  std::vector<geometry::RgbdFrame> frames(records.size());
  std::vector<models::Tracker::Step> steps(records.size(), {Status::ok, ""});
  for_each_job(records.size(), [&](size_t i) {
    try {
      frames[i] = sequence.load(records[i]);
    } catch (const Error& error) {
      steps[i] = {Status::failed, error.what()};
    }
  });
  std::vector<const geometry::RgbdFrame*> readable;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (steps[i].status == Status::ok) readable.push_back(&frames[i]);
  }
  std::vector<models::Registrar::Prepared> prepared = registrar.prepare(readable);
  for (size_t next = 0; models::Tracker::Step & step : steps) {
    if (step.status == Status::ok) step = tracker.track(std::move(prepared[next++]));
  }
  return steps;
}

/// Where the poses of an interrupted run go, so that they never pass for a whole trajectory or replace one.
Path partial_trajectory(const Path& trajectory, const std::vector<Path>& inputs) {
  if (exists(trajectory) && !is_regular_file(trajectory)) return trajectory;  // A pipe holds nothing to lose.
  Path partial = Path(trajectory).replace_extension(".partial" + trajectory.extension().string());
  data::prepare_outputs({{partial, data::Output::trajectory}}, inputs);
  return partial;
}

Answer register_sequence(const RegisterCommand& command, const Compute& compute) {
  constexpr size_t kMostShown = 10;
  const data::RgbdSequence sequence = data::read_recording(command.sequence, command.sensor.stated());
  report_contradictions(sequence.sensor);
  report_skipped(sequence.skipped);
  std::vector<Path> inputs = command.sensor.files();
  inputs.insert(inputs.end(), {command.sequence, command.model});
  inputs.insert(inputs.end(), sequence.text_files.begin(), sequence.text_files.end());
  data::prepare_outputs({{command.trajectory, data::Output::trajectory}}, inputs);
  // If the first frame cannot be read, it is most likely the options that are wrong: so that throws.
  const SensorReport sensor(sequence.sensor, sequence.load(0));

  const models::Registrar registrar = registrar_of(command.model, compute);
  models::Tracker tracker(registrar);
  const size_t count = (sequence.records.size() - 1) / command.stride + 1;
  const size_t at_once = 2 * static_cast<size_t>(kernels::thread_count());
  Progress progress("", 0, static_cast<int64_t>(count));
  std::string lines(data::kTrajectoryHeader);
  Json troubles = Json::array();
  size_t done = 0;
  size_t written = 0;
  Status worst = Status::ok;
  catch_stop_requests();
  while (done < count && !stop_requested()) {
    std::vector<size_t> records;
    for (size_t i = done; i < std::min(done + at_once, count); ++i) records.push_back(i * command.stride);
    for (const models::Tracker::Step& step : track_records(sequence, records, registrar, tracker)) {
      const data::RgbdRecord& record = sequence.records[done++ * command.stride];
      worst = std::max(worst, step.status);
      if (step.status != Status::ok)
        troubles.push_back({{"frame", record.name}, {"status", step.status}, {"reason", step.reason}});
      if (step.status == Status::failed) continue;
      lines += tum_line(record.time, step.world_from_camera);
      ++written;
    }
    progress.show(static_cast<int64_t>(done), {}, "");
  }
  const bool whole = done == count;
  const Path file = whole ? command.trajectory : partial_trajectory(command.trajectory, inputs);
  write_file(file, whole ? lines : lines + fmt::format("# interrupted after {} of {} frames\n", done, count));

  Answer answer{{{"status", whole ? Json(worst) : Json("interrupted")},
                 {"frames", count},
                 {"poses", written},
                 {"troubles", troubles},
                 {"skipped", json_of(sequence.skipped)},
                 {"trajectory", file},
                 {"milliseconds", 1000 * progress.seconds()}},
                fmt::format("{}\n{}Wrote world_from_camera for {} of {} frames to {}", sensor.text,
                            whole ? "" : "Interrupted. ", written, count, file.string()),
                !whole                ? Answer::interrupted
                : worst == Status::ok ? Answer::success
                                      : Answer::untrustworthy};
  answer.json.update(sensor.json);
  for (size_t i = 0; i < std::min(troubles.size(), kMostShown); ++i)
    answer.text += fmt::format("\n{}: {}", troubles[i]["frame"].get<std::string>(),
                               describe_verdict(troubles[i]["status"], troubles[i]["reason"]));
  if (troubles.size() > kMostShown)
    answer.text += fmt::format("\nand {} more, which --json lists", troubles.size() - kMostShown);
  return answer;
}

/// For a pair of files only the options count, but the user should hear if their folder says otherwise.
data::Sensor checked_against_folder(data::Sensor sensor, const Path& depth) {
  try {
    sensor = sensor.instead_of(data::sensor_beside(depth));
  } catch (const Error& error) {
    fmt::print(stderr, "the options were not compared with the folder's: {}\n", error.what());
  }
  report_contradictions(sensor);
  return sensor;
}

}  // namespace

Answer RegisterCommand::operator()(const Compute& compute) const {
  if (!sequence.empty()) return register_sequence(*this, compute);
  require(!target.empty() && !source.empty(),
          "give --target COLOR DEPTH and --source COLOR DEPTH, or --sequence and --trajectory");
  grow_heap_in_huge_pages();
  const data::Sensor stated = sensor.stated();
  std::array<data::Capture, 2> frames;
  for_each_job(2, [&](size_t side) {
    const std::vector<Path>& files = side == 0 ? target : source;
    frames.at(side) = stated.load(files.at(0), files.at(1));
  });
  const SensorReport report(checked_against_folder(stated, target[1]), frames[0]);
  std::vector<Path> inputs = sensor.files();
  inputs.insert(inputs.end(), {target[0], target[1], source[0], source[1], model});
  data::prepare_outputs({{picture, data::Output::picture}, {cloud, data::Output::cloud}}, inputs);
  const models::Registrar registrar = registrar_of(model, compute);

  const Stopwatch watch;
  const models::Registration result = registrar(frames[0], frames[1]);
  Answer answer = answer_for(result, 1000 * watch.seconds());
  answer.json.update(report.json);
  answer.text += "\n" + report.text;
  if (const auto& offset = result.color_offset) {
    const double degrees = offset->tilt.norm() / geometry::kDegree;
    answer.json["color_offset"] = {{"tilt_deg", degrees}, {"zoom", offset->zoom}};
    answer.text +=
        fmt::format("\nColour lay beside depth, by {:.1f}° and a zoom of {:.2f}, and was moved back.",
                    degrees, offset->zoom);
    for (data::Capture& frame : frames) {
      frame.color_from_depth.rotate(geometry::rotation_by(offset->tilt));
      frame.color_camera.fx *= offset->zoom;
      frame.color_camera.fy *= offset->zoom;
    }
  }
  if (!picture.empty()) write_file(picture, data::encode_png(draw_matches(frames[0], frames[1], result)));
  if (!cloud.empty()) write_file(cloud, aligned_clouds(frames[0], frames[1], result.target_from_source));
  return answer;
}

}  // namespace posegrad::experiments
