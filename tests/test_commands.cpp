#include <sys/wait.h>

#include <csignal>

#include "data/rendered_set.h"
#include "experiments/run/run_folder.h"
#include "geometry/pose_error.h"
#include "kernels/backend.h"
#include "nn/safetensors.h"
#include "tests/support/back_end_checks.h"
#include "tests/support/errors.h"
#include "tests/support/runs.h"

namespace posegrad::testing {
namespace {

using experiments::RunFolder;
using experiments::StepLog;

constexpr const char* kFirstImage = "train/000001/rgb/000000.png";

void check_same_run(const RunFolder& a, const RunFolder& b) {
  for (const auto file :
       {&RunFolder::model, &RunFolder::checkpoint, &RunFolder::metrics, &RunFolder::gradients}) {
    CHECK_MESSAGE((read_file((a.*file)()) == read_file((b.*file)())), (a.*file)().filename().string());
  }
}

/// Starts the real program, signals it once it has logged some steps, and returns its wait status.
int signal_training(const RunFolder& folder, const std::string& options, int signal) {
  return interrupt(
      fmt::format("train --device cpu --size 32 --width 0.02 --batch 4 {} --data '{}' --out '{}'", options,
                  small_set().string(), folder.path.string()),
      signal, [&] { return StepLog::read(folder.metrics()).size() >= 6; });
}

}  // namespace

TEST_SUITE("commands") {
  TEST_CASE("a mesh goes in, and a network that beats the baselines comes out") {
    const Path folder = new_folder();
    save_mesh(folder / "obj_07.ply", data::demo_part());
    CHECK(run("render --json --size 64 --views 400",
              {"--mesh", folder / "obj_07.ply", "--out", folder / "data"})
              .json()["object"] == 7);
    const Path out = folder / "run <b>&";
    const Reply trained = run("train --json --device cpu --size 32 --width 0.125 --batch 16 --steps 700",
                              {"--data", folder / "data", "--out", out});
    REQUIRE(trained.code == 0);
    const Json scores = run("eval --json --device cpu", {out}).json();
    CHECK(scores["images"] == 80);
    // A loaded model has its batch norm folded in, which rounds differently.
    CHECK(scores["median_cm"] ==
          doctest::Approx(trained.json()["held_out"]["median_cm"].get<double>()).epsilon(1e-3));
    // So short a run ends between a fifth and a half of the mean pose's error, as rounding happens to fall.
    for (const char* key : {"median_cm", "median_deg"})
      CHECK(scores[key].get<double>() < 0.6 * scores["mean_pose"][key].get<double>());

    const data::Dataset dataset = data::read_dataset(folder / "data");
    std::vector<std::string> arguments{out / "model.safetensors"};
    for (int i = 0; i < 41; ++i) arguments.push_back(dataset.frames[i].image);
    std::vector<double> errors;
    const Json predicted = run("predict --json --device cpu", arguments).json();
    for (const Json& row : predicted["poses"]) {
      errors.push_back(geometry::pose_error(row["T_camera_from_world"],
                                            dataset.frames[errors.size()].camera_from_world,
                                            {geometry::Pose::Identity()})
                           .centimetres);
    }
    REQUIRE(errors.size() == 41);
    CHECK(geometry::median(errors) < 35);

    const std::string report = read_file(out / "report.html");
    for (const char* part : {"run &lt;b&gt;&amp;", "data:image/png;base64,",
                             "Cosine between translation and rotation, by layer"})
      check_holds(report, part);
    for (const char* absent : {"<b>", "http", "nan\"", "<script"})
      CHECK(report.find(absent) == std::string::npos);
  }

  TEST_CASE("whole steps agree with fp64") {
    for (const char* recipe : {"paper", "joint"}) check_training_steps(Device::cpu, recipe, DType::f32);
    check_training_steps(Device::cpu, "paper", DType::bf16);
  }

  TEST_CASE("a run that is killed or interrupted resumes to the same bits") {
    const std::string options =
        "--steps 600 --checkpoint-every 25 --eval-every 200 --inspect-every 40 --dropout";
    const RunFolder whole{new_folder()};
    REQUIRE(train_tiny(whole.path, options).json()["first_step"] == 0);
    for (const int signal : {SIGKILL, SIGINT}) {
      const RunFolder broken{new_folder()};
      const int status = signal_training(broken, options, signal);
      CHECK((signal == SIGKILL ? WIFSIGNALED(status) : WEXITSTATUS(status) == 130));
      const Reply resumed = run("train --json --device cpu --resume", {"--out", broken.path});
      CHECK(resumed.json()["first_step"] >= 25);
      check_same_run(broken, whole);
    }
  }

  TEST_CASE("a finished run can be given more steps") {
    const RunFolder whole{new_folder()};
    const RunFolder halves{new_folder()};
    const std::string options = "--recipe paper --eval-every 50 --steps ";
    train_tiny(whole.path, options + "100");
    train_tiny(halves.path, options + "50");
    CHECK(train_tiny(halves.path, options + "100 --resume").json()["first_step"] == 50);
    check_same_run(halves, whole);
  }

  TEST_CASE("a run is never overwritten, or resumed as something else") {
    const Path out = copy_of(tiny_run());
    check_refused(train_tiny(out, "--steps 20"), "--resume");
    check_refused(train_tiny(out, "--resume --lr 0.5"), "started with --lr");
    check_refused(train_tiny(out, "--resume --steps 5"), "already at step 20");
    check_refused(run("render", {"--mesh", small_set() / "models/obj_000001.ply", "--out", out}),
                  "not empty");
    check_refused(run("demo", {"--out", out}), "not empty");
    check_refused(run("sweep", {"--data", small_set(), "--out", out}), "not empty");
    check_refused(train_tiny(out, "--resume", other_set()), "not those that it was trained on");
    {
      const experiments::FolderLock lock(out);
      check_refused(train_tiny(out, "--resume --steps 30"), "another process");
    }
    check_same_run({out}, {tiny_run()});
    CHECK(train_tiny(out, "--resume --steps 30", copy_of(small_set())).code == 0);
  }

  TEST_CASE("bad usage is one line and exit code 2, and makes no folder") {
    const Path out = new_folder() / "run";
    for (const auto& [options, cause] : {std::pair{"--recipe best", "best"},
                                         {"--precision fp8", "fp8"},
                                         {"--steps 0", "--steps"},
                                         {"--lr nan", "--lr"},
                                         {"--loss-scale big", "big"},
                                         {"--alpha 1", "--recipe paper"},
                                         {"--colour", "--colour"},
                                         {"--object 3", "no object 3"},
                                         {"--recipe paper --rotation 9d", "quaternion"},
                                         {"--intrinsics 1,2", "FX,FY,CX,CY"}}) {
      const Reply reply = train_tiny(out, options);
      check_refused(reply, cause);
      CHECK(reply.json().contains("error"));
    }
    check_refused(run(""), "name a command");
    check_refused(run("train", {"--out", out}), "--data");
    if (!kernels::why_no_cuda().empty())
      check_refused(run("train --device cuda", {"--data", small_set(), "--out", out}), "--device cuda");
    CHECK_FALSE(exists(out));
    CHECK(run("train --help").code == 0);
  }

  TEST_CASE("a missing, truncated or mislabelled file is named") {
    const Path out = new_folder() / "run";
    for (const char* name : {kFirstImage, "train/000001/scene_gt.json", "train/000001/scene_camera.json"}) {
      const Path data = copy_of(small_set());
      cut_short(data / name);
      check_refused(train_tiny(out, "", data), name);
      put(data / name, "ply\n");
      check_refused(train_tiny(out, "", data), name);
      remove(data / name);
      check_refused(train_tiny(out, "", data), name);
    }
    CHECK_FALSE(exists(out));
    check_refused(run("eval", {out}), "run");
    check_refused(run("predict", {tiny_run(), out / "absent.png"}), "absent.png");
    check_refused(run("predict", {small_set() / kFirstImage, small_set() / kFirstImage}),
                  "not a safetensors file");
    const RunFolder damaged{copy_of(tiny_run())};
    for (const Path& file : {damaged.model(), damaged.checkpoint()}) cut_short(file);
    check_refused(run("eval", {damaged.path}), "model.safetensors: it is truncated");
    check_refused(train_tiny(damaged.path, "--resume"), "checkpoint.safetensors: it is truncated");
  }

  TEST_CASE("a model from a later format is refused") {
    nn::Archive archive = nn::load_safetensors(RunFolder{tiny_run()}.model());
    archive.metadata.at("format_version") = "2";
    const Path file = new_folder() / "model.safetensors";
    nn::save_safetensors(file, archive);
    check_refused(run("predict", {file, small_set() / kFirstImage}), "format version 2");
  }

  TEST_CASE("an overflow in fp16 names its op and sample, and its bundle replays to the same bits") {
    const Path out = new_folder();
    const Reply trained = train_tiny(out, "--recipe paper --precision fp16 --head-precision fp16 --steps 30");
    CHECK(trained.code == 1);
    const Json fault = trained.json()["first_nonfinite"];
    CHECK(fault["step"] == 1);
    CHECK(fault["phase"] == "forward");
    CHECK(fault["op"] == "joint_loss");  // 640 mm, squared.
    CHECK(exists(Path(fault["sample"].get<std::string>())));

    const Json replayed = run("inspect --json --device cpu --replay", {out}).json();
    CHECK(replayed["first_nonfinite"] == fault);
    CHECK(replayed["same_bits"] == true);
    const Json exact = run("inspect --json --device cpu --replay --precision fp64", {out}).json();
    CHECK(exact["first_nonfinite"].is_null());
    CHECK(exact["same_bits"] == false);

    CHECK(train_tiny(out, "--resume --head-precision fp32").code == 0);
    CHECK(run("inspect --json --device cpu", {out}).json()["first_nonfinite"].is_null());
  }

  TEST_CASE("a loss scale that is too large overflows in the backward pass, unless it is dynamic") {
    const Json fault =
        train_tiny(new_folder(), "--precision fp16 --loss-scale 1e9 --steps 30").json()["first_nonfinite"];
    CHECK(fault["phase"] == "backward");
    CHECK(fault["op"] == "copy");
    const Reply dynamic = train_tiny(new_folder(), "--recipe paper --alpha 1000 --precision fp16 --steps 30");
    CHECK(dynamic.code == 0);
    CHECK(dynamic.json()["skipped_steps"] > 0);
  }

  TEST_CASE("inspect gives a row for each tensor, dumps any, and shows where digits are lost") {
    const Path folder = new_folder();
    const auto inspect = [&](const char* precision) {
      return run(fmt::format("inspect --json --device cpu --against-fp64 --dump conv1.weight --precision {}",
                             precision),
                 {"--out", folder, tiny_run()})
          .json();
    };
    const auto conv1 = [](const Json& found) {
      return *std::ranges::find_if(found["gradients"],
                                   [](const Json& row) { return row["name"] == "conv1.weight"; });
    };
    const Json found = inspect("fp32");
    CHECK(found["step"] == 21);
    CHECK(found["activations"].size() > 50);
    const Json row = conv1(found);
    const auto figure = [&](const char* key) { return row[key].get<double>(); };
    CHECK(std::pow(figure("norm"), 2) ==
          doctest::Approx(std::pow(figure("translation"), 2) + std::pow(figure("rotation"), 2) +
                          2 * figure("cosine") * figure("translation") * figure("rotation"))
              .epsilon(0.01));
    CHECK(figure("error_vs_fp64") < conv1(inspect("bf16"))["error_vs_fp64"].get<double>() / 100);
    check_holds(read_file(folder / "conv1.weight.parameter_gradient.npy"), "'shape': (7, 7, 3, 8,)");
  }

  TEST_CASE("a sweep trains every variant, goes on where it was, and draws the figures") {
    const Path out = new_folder();
    const auto sweep = [&](const std::string& options, const Path& folder) {
      return run("sweep --json --device cpu --size 32 --width 0.02 --batch 2 --steps 4 " + options,
                 {"--data", small_set(), "--out", folder})
          .json()["variants"];
    };
    CHECK(sweep("--seeds 1", out).size() == 11);
    const auto written = last_write_time(out / "alpha0.005_beta1_seed1/model.safetensors");
    const Json variants = sweep("--seeds 2 --only alpha0.005_beta1", out);
    CHECK(variants.size() == 11);
    CHECK(variants.at(3)["runs"].at(0)["held_out"] != variants.at(3)["runs"].at(1)["held_out"]);
    CHECK((last_write_time(out / "alpha0.005_beta1_seed1/model.safetensors") == written));
    check_holds(read_file(out / "report.html"), "Figure 6");
    for (const Json& variant : sweep("--study ablation --seeds 1", new_folder()))
      CHECK_MESSAGE(variant["runs"].size() == 1, variant["name"]);
  }

  TEST_CASE("the demo, gradcheck and doctor run") {
    const Path out = new_folder();
    CHECK(run("demo --device cpu --steps 2", {"--out", out}).code == 0);
    check_holds(read_file(out / "report.html"), "the joint recipe");
    for (const char* command : {"gradcheck", "doctor"}) {
      const Json checked = run(fmt::format("{} --json --device cpu --filter lrn", command)).json();
      CHECK(checked["passed"] == true);
      CHECK(checked["cases"].size() >= 3);
    }
  }
}

}  // namespace posegrad::testing
