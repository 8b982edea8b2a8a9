// Each command as a user runs it, in a process of its own: on a small input, and on ten times the usual size.

#include <boost/algorithm/string.hpp>
#include <unistd.h>

#include "bench/harness.h"
#include "data/pair_list.h"
#include "data/rendered_set.h"
#include "tensor/error.h"

namespace posegrad::bench {
namespace {

/// Makes inputs when they are first needed, and removes them at the end.
class Workshop {
 public:
  Workshop() { create_directories(folder_); }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() { remove_all(folder_); }

  /// Runs in the folder, with a fresh `out`.
  void run(const std::string& program, const std::string& arguments) const {
    remove_all(folder_ / "out");
    const auto quoted = [](const std::string& word) {
      return "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
    };
    const std::string line =
        fmt::format("cd {} && exec {} {} >log 2>&1", quoted(folder_), quoted(program), arguments);
    // A barely trained model's poses are not `ok`, for which predict exits with 1.
    const int status = std::system(line.c_str());
    if (!WIFEXITED(status) || WEXITSTATUS(status) > (arguments.starts_with("predict") ? 1 : 0))
      fail("it failed: {:.200}", read_file(folder_ / "log"));
  }

  void provide(const std::string& program, const std::string& input) const {
    const Path path = folder_ / input;
    if (exists(path)) return;
    const std::string count = input.substr(input.find('-') + 1);
    if (input == "part.ply") save_mesh(path, data::demo_part());
    if (input.starts_with("views-"))
      data::render_set(data::demo_part(), {}, path, {.views = std::stoi(count)});
    if (input.starts_with("run-")) {
      provide(program, "views-" + count);
      run(program, fmt::format("train --data views-{} --steps 20 --out {}", count, input));
    }
    if (input.starts_with("frames-")) data::save_demo_pair(path, std::stoi(count));
    if (input.starts_with("matches-")) {
      std::string table = "target_x,target_y,target_z,source_x,source_y,source_z\n";
      for (int i = 0; i < 6 * std::stoi(count); ++i) {  // A source is its target, with noise.
        const float coordinate = Random(0).normal(i / 6 * 3 + i % 3) + 0.01F * Random(1).normal(i);
        table += fmt::format("{}{}", coordinate, i % 6 == 5 ? '\n' : ',');
      }
      write_file(path, table);
    }
  }

 private:
  Path folder_ = std::filesystem::temp_directory_path() / fmt::format("posegrad-bench-{}", getpid());
};

}  // namespace

void add_command_benchmarks(const Target& target, const std::string& program) {
  const auto add = [&](const std::string& name, const std::string& input, const std::string& arguments,
                       double items = 0) {
    const std::string line = fmt::format("{} --device {}", boost::replace_all_copy(arguments, "INPUT", input),
                                         name_of(target.device));
    target.add("command/" + name, [=] {
      static const Workshop workshop;
      workshop.provide(program, input);
      return Workload{.run = [=] { workshop.run(program, line); }, .items = items};
    });
  };
  add("start", "nothing", "align --help");
  for (const int views : {130, 12960}) {
    const auto sized = [&](const char* word, char joint = '/') {
      return fmt::format("{}{}{}", word, joint, views);
    };
    add(sized("render"), "part.ply", fmt::format("render --mesh INPUT --views {} --out out", views), views);
    add(sized("train_one_step"), sized("views", '-'), "train --data INPUT --steps 1 --out out", views);
    add(sized("eval"), sized("run", '-'), "eval INPUT", views);
    add(sized("report"), sized("run", '-'), "report INPUT", views);
    add(sized("predict"), sized("run", '-'), fmt::format("predict INPUT views-{}/train/000001/rgb", views),
        views);
  }
  add("predict/1", "run-130", "predict INPUT views-130/train/000001/rgb/000000.png", 1);
  add("inspect", "run-130", "inspect INPUT");
  add("sweep", "views-130", "sweep --data INPUT --size 32 --width 0.1 --steps 10 --seeds 1 --out out");
  for (const int matches : {1000, 1000000})
    add(fmt::format("align/{}", matches), fmt::format("matches-{}", matches), "align INPUT", matches);
  add("register/pair", "frames-2",
      "register --target INPUT/frame-000000.color.png INPUT/frame-000000.depth.png --source "
      "INPUT/frame-000001.color.png "
      "INPUT/frame-000001.depth.png --intrinsics INPUT/camera.json --depth-scale 1000");
  add("register/200", "frames-200", "register --sequence INPUT --trajectory out", 200);
  add("eval-pairs/30", "frames-200", "eval-pairs INPUT --gaps 1", 30);
  add("train-matcher/10", "nothing", "train-matcher --steps 10,0,0 --out out", 10);
  add("gradcheck", "nothing", "gradcheck");
  add("doctor", "nothing", "doctor");
}

}  // namespace posegrad::bench
