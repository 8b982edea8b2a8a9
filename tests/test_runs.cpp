// What a run's folder, a study and a model file keep, and what they refuse.

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <future>

#include "data/image.h"
#include "models/resnet.h"
#include "models/torch_weights.h"
#include "tests/support/errors.h"
#include "tests/support/runs.h"

namespace posegrad::testing {
namespace {

using experiments::RunFolder;
using experiments::StepLog;

Reply sweep_tiny(const Path& out, const std::string& options, const Path& data = small_set()) {
  return run("sweep --json --device cpu --size 32 --width 0.02 --batch 2 " + options,
             {"--data", data, "--out", out});
}

/// A ResNet with so many blocks in its first stage, as PyTorch names it.
nn::NamedTensors torch_resnet(const std::string& prefix, int first_blocks) {
  nn::NamedTensors tensors{{prefix + "fc.weight", full({10, 512}, 0)}};
  const auto add = [&](const std::string& conv, const std::string& norm, const Shape& shape) {
    tensors[prefix + conv + ".weight"] = full(shape, 0);
    for (double value = 1; const char* part : {".weight", ".bias", ".running_mean", ".running_var"})
      tensors[prefix + norm + part] = full({shape[0]}, value++);
  };
  add("conv1", "bn1", {64, 3, 7, 7});
  for (int64_t stage = 1, in = 64, out = 64; stage <= 4; ++stage, out *= 2) {
    for (int block = 0; block < (stage == 1 ? first_blocks : 2); ++block, in = out) {
      const std::string name = fmt::format("layer{}.{}.", stage, block);
      add(name + "conv1", name + "bn1", {out, in, 3, 3});
      add(name + "conv2", name + "bn2", {out, out, 3, 3});
      if (in != out) add(name + "downsample.0", name + "downsample.1", {out, in, 1, 1});
    }
  }
  return tensors;
}

}  // namespace

TEST_SUITE("exchange") {
  TEST_CASE("no flipped bit changes what a model file says") {
    const Path file = new_folder() / "m.safetensors";
    const nn::Archive archive{{{"a", full({2, 3}, 1)}, {"b", full({4}, 2, DType::f16)}},
                              {{"card", "[0.64]"}}};
    nn::save_safetensors(file, archive);
    const std::string clean = read_file(file);
    int refused = 0;
    for (size_t bit = 0; bit < 8 * clean.size(); bit += 3) {
      std::string bytes = clean;
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
      try {
        const nn::Archive read = nn::parse_safetensors(bytes, "m");
        REQUIRE(read.metadata.at("card") == "[0.64]");
        for (const auto& [name, tensor] : archive.tensors) {
          REQUIRE(read.tensors.at(name).shape() == tensor.shape());
          REQUIRE(values_of(read.tensors.at(name)) == values_of(tensor));
        }
      } catch (const Error&) {
        ++refused;
      }
    }
    CHECK(refused > 2 * clean.size());
  }

  TEST_CASE("another program may save a model again, in its own order and without the metadata") {
    const Path image = small_set() / "train/000001/rgb/000000.png";
    const RunFolder folder{copy_of(tiny_run())};
    const Json expected = run("predict --json", {folder.path, image}).json();
    for (const Json& metadata : {Json{{"format", "pt"}}, Json()}) {
      for (const Path& file : {folder.model(), folder.checkpoint()})
        save_again(file, true, [&](Json& header) { header["__metadata__"] = metadata; });
      CHECK(run("predict --json", {folder.path, image}).json() == expected);
    }
    CHECK(train_tiny(folder.path, "--resume --steps 21").json()["first_step"] == 20);

    const RunFolder released = as_released(tiny_run());
    save_again(released.checkpoint(), true, [](Json& /*header*/) {});
    CHECK(nn::load_safetensors(released.checkpoint()).metadata.at("step") == "20");
    std::string bytes = read_file(released.model());
    bytes.back() ^= 1;
    CHECK_ERROR(nn::parse_safetensors(bytes, "m"), "checksum");
    save_again(released.model(), true, [](Json& header) { header.erase("__metadata__"); });
    check_refused(run("predict", {released.path, image}), "without its metadata");
  }

  TEST_CASE("a ResNet-18 takes our layouts, and any other network is refused with its own names") {
    nn::Parameters parameters;
    const models::ResNet18 network(parameters);
    parameters.load([&] {
      nn::NamedTensors zeros = parameters.named();
      for (auto& [name, tensor] : zeros) tensor = full(tensor.shape(), 0);
      return zeros;
    }());
    nn::NamedTensors file = torch_resnet("module.", 2);
    std::vector<double> weights(size_t{64} * 3 * 7 * 7);
    weights[((5 * 3 + 2) * 7 + 1) * 7 + 4] = 9;
    set_values(file.at("module.conv1.weight"), weights);
    models::load_torch_resnet(parameters, file);
    const nn::NamedTensors ours = parameters.named();
    CHECK(values_of(ours.at("conv1.weight"))[((1 * 7 + 4) * 3 + 2) * 64 + 5] == 9);
    CHECK(values_of(ours.at("layer2.0.downsample.0.shift"))[0] == 2);
    CHECK(values_of(ours.at("layer1.0.conv2.running"))[63] == 3);
    CHECK(values_of(ours.at("layer1.0.conv2.running"))[64] == 4);

    CHECK_ERROR(models::load_torch_resnet(parameters, torch_resnet("", 3)), "layer1.2.conv1.weight");
    file.erase("module.layer4.1.bn2.bias");
    CHECK_ERROR(models::load_torch_resnet(parameters, file), "lacks layer4.1.bn2.bias");
    CHECK_ERROR(models::load_torch_resnet(parameters, {{"a", full({2}, 0)}, {"b", full({3}, 0)}}),
                "a [2], b [3]");
  }

  TEST_CASE("learned weights are logged") {
    for (const auto& [loss, key, first] : {std::tuple{"chordal", "translation_weight", 1.0},
                                           {"chordal", "rotation_weight", std::exp(3.0)},
                                           {"surface", "pose_weight", 1.0}}) {
      const RunFolder folder{new_folder()};
      REQUIRE(train_tiny(folder.path, fmt::format("--learned-weights --steps 3 --loss {}", loss)).code == 0);
      const std::vector<Json> rows = StepLog::read(folder.metrics());
      CHECK(rows.front().at(key) == doctest::Approx(first).epsilon(0.01));
      CHECK(rows.front().at(key) != rows.back().at(key));
    }
  }

  TEST_CASE("any legal name stays the same in JSON, settings, logs and printed commands") {
    const std::string name = "NaN, \"-Infinity\" 'caf\xE9'\n\\u0000\\udc80 \xF0\x9F\x92\xA9\xED\xA0\x80\xC3";
    CHECK(experiments::from_text(experiments::to_text({{name, {name}}}))[name][0] == name);
    CHECK(experiments::to_text("caf\xE9") == R"("caf\udce9")");
    CHECK(experiments::from_text(R"("\ud83d\udca9\udce9")") == "\xF0\x9F\x92\xA9\xE9");

    const Path data = new_folder() / name;
    rename(copy_of(small_set()), data);
    const RunFolder folder{new_folder() / name};
    const Reply trained =
        train_tiny(folder.path, "--recipe paper --precision fp16 --head-precision fp16", data);
    CHECK(folder.settings().data == data);
    const Json sample = experiments::from_text(trained.out)["first_nonfinite"]["sample"];
    CHECK(exists(Path(sample.get<std::string>())));
    CHECK(folder.result()["first_nonfinite"]["sample"] == sample);
    CHECK(experiments::from_text(
              run("inspect --json --replay", {folder.path}).out)["first_nonfinite"]["sample"] == sample);
    CHECK(run("train --device cpu --resume --head-precision fp32 --steps 2", {"--out", folder.path}).code ==
          0);
    CHECK(run("eval", {folder.path}).code == 0);
    CHECK(std::system(("test -d " + experiments::shell_word(folder.path)).c_str()) == 0);
  }

  TEST_CASE("a log loses only its later rows, and a line that was cut short") {
    const Path file =
        put(new_folder() / "log.jsonl", "{\"step\":1}\n{\"step\":2}\n{\"step\":3}\n{\"step\":1}");
    StepLog(file, 2).append({{"step", 9}});
    CHECK(read_file(file) == "{\"step\":1}\n{\"step\":2}\n{\"step\":9}\n");
  }

#ifndef __SANITIZE_ADDRESS__  // It holds freed memory back.
  TEST_CASE("a report's memory does not grow with the inspected steps") {
    const RunFolder folder{copy_of(tiny_run())};
    const auto peak_kib = [&](int rows) {
      Json row = StepLog::read(tiny_run() / "gradients.jsonl").at(0);
      const StepLog log(folder.gradients(), 0);
      for (int step = 1; step <= rows; ++step) {
        row["step"] = step;
        log.append(row);
      }
      malloc_trim(0);
      std::ofstream("/proc/self/clear_refs") << 5;  // Starts the peak anew.
      REQUIRE(run("report --device cpu", {folder.path}).code == 0);
      std::ifstream status("/proc/self/status");
      std::string word;
      while (status >> word && word != "VmHWM:") continue;
      int64_t kib = 0;
      REQUIRE(static_cast<bool>(status >> kib));
      return kib;
    };
    const int64_t shorter = peak_kib(60);
    CHECK(peak_kib(120) - shorter < 8 * 1024);  // Whole rows would take four times that.
  }
#endif

  TEST_CASE("a run holds its folder from before it reads its data") {
    const Path data = copy_of(small_set());
    const Path image = data / "train/000001/rgb/000007.png";
    const Path out = new_folder() / "new/run";
    remove(image);
    REQUIRE(mkfifo(image.c_str(), 0600) == 0);
    auto first = std::async(std::launch::async, [&] { return train_tiny(out, "--steps 2", data); });
    int pipe = -1;  // It opens once the first run waits for that image.
    while (pipe < 0 && first.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)
      pipe = open(image.c_str(), O_WRONLY | O_NONBLOCK);
    REQUIRE(pipe >= 0);
    check_refused(train_tiny(out, "--steps 1"), "another process");
    remove(image);
    close(pipe);
    CHECK(first.get().code == 2);
    CHECK_FALSE(exists(out.parent_path()));
  }

  TEST_CASE("a study keeps all its runs, and takes no other data or settings") {
    const Path out = new_folder();
    REQUIRE(sweep_tiny(out, "--study recipes --steps 2 --seeds 2 --only paper").code == 0);
    const std::string summary = read_file(out / "sweep.json");
    const Path relabelled = copy_of(small_set());
    const experiments::Settings settings = RunFolder{out / "paper_seed1"}.settings();
    const data::Dataset dataset = data::read_dataset(relabelled);
    put(dataset.frames[split_frames(dataset, settings.split).held_out[0]].image, data::encode_png({64, 64}));
    for (const Path& data : {other_set(), relabelled})
      check_refused(sweep_tiny(out, "--study recipes --steps 2 --only joint", data), "not those that");
    check_refused(sweep_tiny(out, "--study recipes --steps 2 --only joint --split bands"), "--split");
    check_refused(sweep_tiny(out, "--study ablation --steps 2"), "another --study");
    CHECK(read_file(out / "sweep.json") == summary);

    const Json variants =
        sweep_tiny(out, "--study recipes --steps 3 --seeds 1 --only joint", copy_of(small_set()))
            .json()["variants"];
    REQUIRE(variants.size() == 2);
    CHECK(variants[0]["runs"].size() == 2);
    CHECK(variants[1]["runs"].size() == 1);
    check_holds(variants[0]["description"], "after 2 steps");
    CHECK(Json::parse(read_file(out / "sweep.json"))["variants"] == variants);
  }

  TEST_CASE("no output of a model's commands replaces a file of its run or its data") {
    const RunFolder folder{copy_of(tiny_run())};
    const Path images = copy_of(small_set()) / "train/000001/rgb";
    const Path notes = put(new_folder() / "notes_demo-train.csv", "mine\n");
    const std::string box = "predict --intrinsics 172,172,31.5,31.5 --box 18,18,28,28";
    const auto check_kept = [](const Path& file, const std::string& line, std::vector<std::string> words) {
      const std::string before = read_file(file);
      if (words.back().starts_with("--")) words.push_back(file);
      check_refused(run(line, words), file.filename());
      CHECK((read_file(file) == before));
    };
    for (const Path& file : {folder.mesh(), folder.model(), images / "000001.png", notes})
      check_kept(file, box, {folder.path, images / "000000.png", "--overlay"});
    for (const Path& file : {folder.settings_file(), folder.checkpoint(), notes})
      check_kept(file, "export", {folder.model(), "--onnx"});
    check_kept(notes, "predict", {folder.path, "--bop", small_set(), "--results"});
    check_kept(put(folder.path / "tensors/conv1.weight.parameter_gradient.npy", "mine"),
               "inspect --dump conv1.weight", {folder.path});
    permissions(folder.model(), std::filesystem::perms::owner_read);
    check_kept(folder.model(), "train --resume --steps 30", {"--out", folder.path});
    CHECK(folder.settings().steps == 20);
  }
}

}  // namespace posegrad::testing
