#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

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

std::string describe(const geometry::WeakDirection& direction) {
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
    answer.text += "\nFree: " + describe(direction);
  }
  return answer;
}

std::string tum_line(double time, const geometry::Pose& world_from_camera) {
  const Eigen::Quaterniond rotation(world_from_camera.linear());
  return fmt::format("{:.6f} {:.6f} {:.8f}\n", time, fmt::join(world_from_camera.translation(), " "),
                     fmt::join(rotation.normalized().coeffs(), " "));
}

Answer register_sequence(const RegisterCommand& command, const Compute& compute) {
  std::vector<data::RgbdSequence> sequences = data::read_sequences(command.sequence, command.sensor.stated());
  require(sequences.size() == 1, "{} holds {} sequences: name one of them", command.sequence.string(),
          sequences.size());
  const data::RgbdSequence& sequence = sequences[0];
  report_skipped(sequence.skipped);
  const Path& folder = command.sequence;
  prepare_output(command.trajectory,
                 {folder, folder / "groundtruth.txt", folder / "rgb.txt", folder / "depth.txt"});

  const models::Registrar registrar = registrar_of(command.model, compute);
  models::Tracker tracker(registrar);
  const size_t count = (sequence.records.size() - 1) / command.stride + 1;
  const size_t at_once = 2 * static_cast<size_t>(kernels::thread_count());
  Progress progress("", 0, static_cast<int64_t>(count));
  std::string lines = "# timestamp tx ty tz qx qy qz qw\n";
  Json troubles = Json::array();
  size_t written = 0;
  Status worst = Status::ok;
  catch_stop_requests();
  for (size_t first = 0; first < count && !stop_requested(); first += at_once) {
    std::vector<geometry::RgbdFrame> frames(std::min(at_once, count - first));
    std::vector<std::string> problems(frames.size());
    for_each_job(frames.size(), [&](size_t i) {
      try {
        frames[i] = sequence.load((first + i) * command.stride);
      } catch (const Error& error) {
        if (first + i == 0) throw;  // Then it is the options that are wrong, most likely.
        problems[i] = error.what();
      }
    });
    std::vector<const geometry::RgbdFrame*> readable;
    for (size_t i = 0; i < frames.size(); ++i) {
      if (problems[i].empty()) readable.push_back(&frames[i]);
    }
    std::vector<models::Registrar::Prepared> prepared = registrar.prepare(readable);
    for (size_t i = 0, next = 0; i < frames.size(); ++i) {
      const data::RgbdRecord& record = sequence.records[(first + i) * command.stride];
      const models::Tracker::Step step = problems[i].empty()
                                             ? tracker.track(std::move(prepared[next++]))
                                             : models::Tracker::Step{Status::failed, problems[i]};
      worst = std::max(worst, step.status);
      if (step.status != Status::ok)
        troubles.push_back({{"frame", record.name}, {"status", step.status}, {"reason", step.reason}});
      if (step.status == Status::failed) continue;
      lines += tum_line(record.time, step.world_from_camera);
      ++written;
    }
    progress.show(static_cast<int64_t>(first + frames.size()), {}, "");
  }
  write_file(command.trajectory, lines);

  Answer answer{{{"status", worst},
                 {"frames", count},
                 {"poses", written},
                 {"troubles", troubles},
                 {"trajectory", command.trajectory},
                 {"milliseconds", 1000 * progress.seconds()}},
                fmt::format("Wrote world_from_camera for {} of {} frames to {}", written, count,
                            command.trajectory.string()),
                stop_requested()      ? Answer::interrupted
                : worst == Status::ok ? Answer::success
                                      : Answer::untrustworthy};
  for (size_t i = 0; i < std::min<size_t>(troubles.size(), 10); ++i)
    answer.text += fmt::format("\n{}: {}", troubles[i]["frame"].get<std::string>(),
                               describe_verdict(troubles[i]["status"], troubles[i]["reason"]));
  if (troubles.size() > 10)
    answer.text += fmt::format("\nand {} more, which --json lists", troubles.size() - 10);
  return answer;
}

}  // namespace

Answer RegisterCommand::operator()(const Compute& compute) const {
  if (!sequence.empty()) return register_sequence(*this, compute);
  require(!target.empty() && !source.empty(),
          "give --target COLOR DEPTH and --source COLOR DEPTH, or --sequence and --trajectory");
  grow_heap_in_huge_pages();
  const data::Sensor stated = sensor.stated();
  std::array<geometry::RgbdFrame, 2> frames;
  for_each_job(2, [&](size_t side) {
    const std::vector<Path>& files = side == 0 ? target : source;
    frames.at(side) = stated.load(files.at(0), files.at(1));
  });
  for (const Path& output : {picture, cloud})
    prepare_output(output, {target[0], target[1], source[0], source[1]});
  const models::Registrar registrar = registrar_of(model, compute);

  const Stopwatch watch;
  const models::Registration result = registrar(frames[0], frames[1]);
  Answer answer = answer_for(result, 1000 * watch.seconds());
  if (!picture.empty()) write_file(picture, data::encode_png(draw_matches(frames[0], frames[1], result)));
  if (!cloud.empty()) write_file(cloud, aligned_clouds(frames[0], frames[1], result.target_from_source));
  return answer;
}

}  // namespace posegrad::experiments
