// libFuzzer targets for the parsers that are our own; scripts/fuzz builds and runs them. Any input has to
// give a result or an `Error`. The program works in the current folder, where it writes its seeds to corpus/.

#include <zlib.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <map>

#include "data/bop_tests.h"
#include "data/posed_images.h"
#include "data/rgbd_readers.h"
#include "data/table.h"
#include "nn/safetensors.h"
#include "tensor/error.h"
#include "tests/support/files.h"

namespace posegrad {
namespace {

using testing::packed;

struct Target {
  std::function<std::vector<std::string>()> seeds;
  std::function<void(std::string_view)> parse;
};

Path as_file(const Path& file, std::string_view bytes) {
  remove(file);  // Replacing it would wait for the disk.
  write_file(file, bytes);
  return file;
}

std::vector<std::string> sens_seeds() {
  const std::array<float, 16> camera{20, 0, 2, 0, 0, 20, 1, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  const std::array<float, 16> identity{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  const auto file = [&](int codec, const std::string& color, const std::string& depth) {
    const std::string frame =
        packed(identity, size_t{1}, size_t{1}, color.size(), depth.size()) + color + depth;
    return packed(4, size_t{1}, 'a', camera, identity, camera, identity, codec, codec, 4, 3, 4, 3, 1000.0F,
                  size_t{2}) +
           frame + frame;
  };
  const std::string depth(24, '\3');
  std::string deflated(64, '\0');
  uLongf size = deflated.size();
  compress(reinterpret_cast<Bytef*>(deflated.data()), &size, reinterpret_cast<const Bytef*>(depth.data()),
           depth.size());
  return {file(0, std::string(36, 'a'), depth), file(1, data::encode_png({4, 3}), deflated.substr(0, size))};
}

void parse_sens(std::string_view bytes) {
  for (const data::RgbdRecord& record : data::read_sens(as_file("a.sens", bytes)).records) {
    record.color();
    record.depth();
  }
}

std::vector<std::string> model_seeds() {
  const std::string header =
      R"({"a": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]},)"
      R"( "b": {"dtype": "BF16", "shape": [], "data_offsets": [8, 10]}, "__metadata__": {"format": "pt"}})";
  const std::string plain = packed(header.size()) + header + std::string(10, 'a');
  nn::save_safetensors("seed", nn::parse_safetensors(plain, "seed"));
  return {plain, read_file("seed")};
}

void parse_model(std::string_view bytes) { nn::parse_safetensors(bytes, "model"); }

std::vector<std::string> table_seeds() {
  return {"a title\nx,Y,weight\n1,2,3\n\n\"4\",5e1,\n# note\nTotal,7,3\n",
          "\xEF\xBB\xBFx;y;weight\r\n1,5;2;#N/A\r\n",
          "scene_id,im_id,obj_id,score,R,t,time\n1,2,3,1,1 0 0 0 1 0 0 0 1,1 2 3,-1\n",
          "1,2,3,1,1 0 0 0 1 0 0 0 1,1 2 3,-1\n", "Image [X Y Z W P Q R]\na.png 1 2 3 1 0 0 0 # b\n"};
}

void parse_table(std::string_view bytes) {
  const Path file = as_file("table.txt", bytes);
  if (bytes.find(".png") != std::string_view::npos) {
    data::read_dataset(file, {.skip_missing = true});
  } else if (bytes.find('x') == std::string_view::npos) {
    data::read_bop_results(file);
  } else {
    const data::Table table(file, {"x", "y"}, {"weight"});
    for (size_t row = 0; row < table.rows(); ++row) table.number(row, table.has("weight") ? "weight" : "y");
  }
}

/// Between a model's two files. Its first byte says whether they are binary.
constexpr std::string_view kDivider = "====";

std::vector<std::string> colmap_seeds() {
  const std::string divider(kDivider);
  return {"t1 OPENCV 8 6 9 9 4 3 0.1 0 0 0\n2 RADIAL_FISHEYE 8 6 9 4 3 0 0\n" + divider +
              "# images\n1 1 0 0 0 1 2 3 1 a.png\n1.5 2 -1\n2 0.7 0.7 0 0 1 2 3 2 b c.png\n\n",
          "b" + packed(size_t{1}, 1, 2, size_t{8}, size_t{6}, 9.0, 4.0, 3.0, 0.1) + divider +
              packed(size_t{1}, 1, 1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 1) + "a.png" +
              packed('\0', size_t{1}, 1.0, 2.0, size_t{7})};
}

void parse_colmap(std::string_view bytes) {
  const size_t divider = bytes.find(kDivider, 1);
  if (divider == std::string_view::npos) return;
  const std::string ending = bytes[0] == 'b' ? "bin" : "txt";
  const Path model = Path("models") / ending;
  if (create_directories(model)) write_file(model / "a.png", data::encode_png({8, 6}));
  as_file(model / ("cameras." + ending), bytes.substr(1, divider - 1));
  as_file(model / ("images." + ending), bytes.substr(divider + kDivider.size()));
  for (const data::Frame& frame :
       data::read_colmap(model, {.skip_missing = true}).value_or(data::Dataset{}).frames)
    frame.load();
}

const Target& chosen_target() {
  static const std::map<std::string, Target> targets{{"sens", {sens_seeds, parse_sens}},
                                                     {"model", {model_seeds, parse_model}},
                                                     {"table", {table_seeds, parse_table}},
                                                     {"colmap", {colmap_seeds, parse_colmap}}};
  const char* name = std::getenv("POSEGRAD_FUZZ");
  require(name != nullptr && targets.contains(name), "POSEGRAD_FUZZ is sens, model, table or colmap");
  return targets.at(name);
}

}  // namespace
}  // namespace posegrad

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  using namespace posegrad;
  create_directories(Path("corpus"));
  for (int i = 0; const std::string& seed : chosen_target().seeds())
    write_file(fmt::format("corpus/seed-{}", i++), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    posegrad::chosen_target().parse({bytes, size});
  } catch (const posegrad::Error&) {
    return 0;
  }
  return 0;
}
