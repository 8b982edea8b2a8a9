#include "experiments/options.h"

#include "data/text.h"

namespace posegrad::experiments {
namespace {

/// As settings keep it, to be found from any folder. After a link, ".." is not the folder before.
std::string full_path(const std::string& given) {
  const Path path = absolute(Path(given));
  return std::ranges::count(path, Path("..")) > 0 ? weakly_canonical(path) : path.lexically_normal();
}

/// Adds the options of one group.
struct SettingOptions {
  CLI::App& command;
  Json& choices;
  const char* group;

  Json& place_of(std::string name) const {
    std::ranges::replace(name, '-', '_');
    return choices[name];
  }
  template <class T>
  CLI::Option* value(const std::string& name, const std::string& help) const {
    return command
        .add_option_function<T>(
            "--" + name, [*this, name](const T& given) { place_of(name) = given; }, help)
        ->group(group);
  }
  void path(const std::string& name, const std::string& help) const {
    const auto store = [*this, name](const std::string& given) { place_of(name) = full_path(given); };
    command.add_option_function<std::string>("--" + name, store, help)->group(group);
  }
  template <class T>
  void number(const std::string& name, double least, double most, const std::string& help) const {
    value<T>(name, help)->check(between(least, most));
  }
  template <NamedEnum Enum>
  void named(const std::string& name, const std::string& help) const {
    value<std::string>(name, help)
        ->check(CLI::IsMember(std::vector<std::string>(kNames<Enum>.begin(), kNames<Enum>.end())));
  }
  void flag(const std::string& name, const std::string& help) const {
    const auto store = [*this, name](int64_t count) { place_of(name) = count > 0; };
    command.add_flag_function(fmt::format("--{0},!--no-{0}", name), store, help)->group(group);
  }
};

constexpr double kMostSteps = 1e9;

void add_data_settings(const SettingOptions& add) {
  add.path("data", "A BOP, T-LESS, 7-Scenes, Cambridge, TUM or ScanNet folder, or a list of poses");
  add.number<int>("object", 0, 999999, "The object's id, where the data holds several");
  add.named<data::SplitRule>(
      "split", "What is held out: a random fifth, every fifth block of ten frames, or bands of elevation");
  add.flag("skip-missing", "Go on without frames whose image or label is missing");
  add.value<std::vector<double>>("intrinsics", "FX,FY,CX,CY, for data that has none")
      ->delimiter(',')
      ->check(between(-1e6, 1e6));
  add.number<int64_t>("cache", 0, 1e9,
                      "MiB of decoded images to keep; the rest are read again. 4096 unless given");
  add.flag("crop", "Cut away a plain background");
  add.flag("augment", "Turn the camera a little, and vary the exposure");
}

void add_network_settings(const SettingOptions& add) {
  add.named<models::Backbone>("backbone", "googlenet unless given");
  add.path("pretrained", "A ResNet-18 in safetensors, from timm or torchvision, to start from");
  add.number<int>("size", 32, 1024, "The input's side, in pixels");
  add.number<double>("width", 0.01, 4, "Scales every layer's channels");
  add.flag("batch-norm", "Batch norm in every convolution, in place of LRN");
  add.flag("dropout", "Dropout in the heads");
  add.flag("separate-branches", "A hidden layer each for translation and rotation");
  add.named<models::TranslationForm>("translation", "What the translation outputs mean");
  add.named<models::RotationForm>("rotation", "What the rotation outputs mean");
  add.number<int>("guesses", 1, 64, "Poses that each head offers and scores");
}

void add_loss_settings(const SettingOptions& add) {
  add.named<models::PoseLoss>("loss", "How poses are compared");
  add.number<double>("alpha", 0, 1e38, "The weight of translation, in the paper's recipe");
  add.number<double>("beta", 0, 1e38, "The weight of rotation, in the paper's recipe");
  add.flag("learned-weights", "Learn the terms' weights");
  add.flag("symmetries", "Accept any pose that models_info.json says looks the same");
}

void add_training_settings(const SettingOptions& add) {
  add.value<std::string>("recipe", "The defaults of all these options; joint unless given")
      ->check(CLI::IsMember({"paper", "joint"}));
  add.number<int64_t>("steps", 1, kMostSteps, "Updates");
  add.number<int>("batch", 1, 4096, "Images in a step");
  add.number<double>("lr", 1e-30, 1e38, "The learning rate");
  add.named<UpdateRule::Kind>("optimizer", "sgd has a momentum of 0.9");
  add.named<Schedule::Kind>("schedule", "drop divides the rate by ten after each third of the run");
  add.number<double>("weight-decay", 0, 1e3, "Weight decay");
  add.number<int64_t>("seed", 0, 1e18, "For weights, batches and dropout; the split has its own");
  add.named<DType>("precision", "How activations and their gradients are stored");
  add.named<DType>("head-precision", "The same for the heads' last layers and the loss");
  const auto store = [&choices = add.choices](const std::string& word) {
    choices["loss_scale"] = data::to_number(word).value_or(0);
  };
  add.command
      .add_option_function<std::string>("--loss-scale", store,
                                        "A number, or dynamic, which is the default in fp16")
      ->check(CLI::IsMember({"dynamic"}) | between(1e-30, 1e38))
      ->group(add.group);
  add.number<int64_t>("checkpoint-every", 0, kMostSteps,
                      "Steps between checkpoints; 0 saves only at the end");
  add.number<int64_t>("eval-every", 0, kMostSteps,
                      "Steps between scores on the held-out images; 0 for never");
  add.number<int64_t>("inspect-every", 0, kMostSteps, "Steps between rows of gradients.jsonl; 0 for never");
}

}  // namespace

CLI::Validator between(double least, double most) {
  const auto check = [=](const std::string& word) {
    const double number = data::to_number(word).value_or(std::nan(""));
    return number >= least && number <= most
               ? ""
               : fmt::format("{} is not a number from {:g} to {:g}", word, least, most);
  };
  return {check, ""};
}

void add_settings(CLI::App& command, Json& choices) {
  add_data_settings({command, choices, "Data"});
  add_training_settings({command, choices, "Training"});
  add_network_settings({command, choices, "Network"});
  add_loss_settings({command, choices, "Loss"});
}

void add_sensor_options(CLI::App& command, SensorOptions& sensor) {
  command
      .add_option("--intrinsics", sensor.intrinsics,
                  "The depth camera's FX,FY,CX,CY, or a file that holds them")
      ->group("Sensor");
  command.add_option("--color-intrinsics", sensor.color_intrinsics, "The colour camera's, if they differ")
      ->group("Sensor");
  command.add_option("--depth-scale", sensor.depth_scale, "Depth units in a metre: 1000 for millimetres")
      ->check(between(1e-9, 1e9))
      ->group("Sensor");
  command
      .add_option("--color-from-depth", sensor.color_from_depth,
                  "The extrinsics in metres, if the two cameras are apart: a 3x4 matrix's numbers, or a file")
      ->group("Sensor");
}

void add_matcher_settings(CLI::App& command, Json& choices) {
  const SettingOptions data{command, choices, "Data"};
  const auto store_folders = [&choices](std::vector<std::string> folders) {
    for (std::string& folder : folders) folder = full_path(folder);
    choices["data"] = folders;
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--data", store_folders, "RGB-D sequences with poses; without any, all pairs are generated")
      ->group(data.group);
  data.value<std::string>("intrinsics", "The depth camera's, for data that has none");
  data.value<std::string>("color-intrinsics", "The colour camera's, if they differ");
  data.number<double>("depth-scale", 1e-3, 1e9, "Depth units in a metre, for data that does not say");
  data.value<std::vector<int>>("gaps", "How many frames apart a pair's are; 20,50,80 unless given")
      ->delimiter(',')
      ->check(between(1, 1e6));
  data.number<double>("rooms", 0, 1, "The share of pairs that show a generated room");
  data.flag("augment", "Turn, mirror, relight and blur the frames");

  const SettingOptions add{command, choices, "Training"};
  add.named<MatcherRecipe>("recipe", "The model, and the defaults of all these options; dense unless given");
  add.number<int>("size", 32, 1024, "The input's width, in pixels");
  add.number<double>("width", 0.01, 4, "Scales the channels of paper and relposenet");
  add.path("start", "A model file or run that gives the first weights");
  add.value<std::vector<int64_t>>("steps", "For each stage, with commas; 0 leaves one out")
      ->delimiter(',')
      ->check(between(0, kMostSteps));
  add.number<int>("batch", 2, 4096, "Pairs in a step; queries, for paper");
  add.number<double>("lr", 1e-30, 1e38, "The learning rate");
  add.number<double>("pose-weight", 0, 1e6, "The weight of the alignment loss");
  add.number<int64_t>("seed", 0, 1e18, "For weights and batches");
  add.named<DType>("precision", "How activations and their gradients are stored");
  add.number<int64_t>("checkpoint-every", 0, kMostSteps,
                      "Steps between checkpoints; 0 saves only when a stage ends");
}

}  // namespace posegrad::experiments
