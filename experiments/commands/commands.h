#pragma once

#include "data/rendered_set.h"
#include "experiments/matching/matcher_settings.h"
#include "experiments/run/pose_model.h"
#include "experiments/run/study.h"

// The commands, apart from their spelling on the command line. Bad usage or input throws an `Error`.

namespace posegrad::experiments {

/// What a command prints, as JSON or for a person.
struct Answer {
  enum Code : std::uint8_t { success = 0, untrustworthy = 1, bad_input = 2, interrupted = 130 };

  Json json;
  std::string text;
  Code code = success;
};

/// Each row on a new line.
std::string describe_matrix(const Eigen::MatrixXd& matrix, int decimals = 6);
std::string describe_verdict(Status status, const std::string& reason);

struct RenderCommand {
  Path mesh, out;
  std::optional<double> unit;
  data::RenderOptions options{.object = data::kAnyObject};  ///< That takes the number in the mesh's name.
  bool vary = false;                                        ///< Turns on every kind of variety.

  Answer operator()() const;
};

struct TrainCommand {
  Path out;
  Json choices = Json::object();  ///< Of `Settings`.
  bool resume = false;

  Answer operator()(Device device, Team team) const;
};

struct TrainMatcherCommand {
  Path out;
  Json choices = Json::object();  ///< Of `MatcherSettings`.
  bool resume = false;

  Answer operator()(Device device) const;
};

struct RegisterCommand {
  std::vector<Path> target, source;  ///< Colour, then depth.
  SensorOptions sensor{};
  Path picture{}, cloud{};
  Path sequence{}, trajectory{};  ///< In place of the four above.
  int stride = 1;
  Path model{};  ///< The shipped one, unless given.

  Answer operator()(const Compute& compute) const;
};

struct AlignCommand {
  Path file;

  Answer operator()(Device device) const;
};

struct EvalPairsCommand {
  std::vector<Path> data;
  SensorOptions sensor;
  std::vector<int> gaps;  ///< If given, pairs are drawn from the sequences, even where there is a pairs.csv.
  int per_gap = 30;
  bool held_out = false;
  int rooms = 0, strangers = 0;
  Path model;
  std::vector<std::string> methods;

  Answer operator()(const Compute& compute) const;
};

struct EvalCommand {
  Path run;
  Path data;  ///< If given, all of these frames are scored, and not the run's held-out ones.
  bool skip_missing = false;

  Answer operator()(const Compute& compute) const;
};

struct PredictCommand {
  Path run;
  std::vector<Path> images;  ///< Or folders of them.
  std::vector<double> box;   ///< Left, top, width and height, around the object in one photograph.
  SensorOptions sensor;
  Path mesh, depth, overlay;
  std::optional<double> unit;  ///< Of `mesh`, in metres.
  Path bop, results;           ///< In place of the images: a BOP data set, and the file to write.
  bool refine = false;

  Answer operator()(const Compute& compute) const;
};

struct UpgradeCommand {
  Path run;
  Path data;  ///< The run's own, unless given.
  Path out;   ///< The model's own file, unless given.

  Answer operator()(const Compute& compute) const;
};

struct ScoreCommand {
  Path results, data;
  bool only_attempted = false;

  Answer operator()() const;
};

struct ExportCommand {
  Path run, onnx;

  Answer operator()() const;
};

struct CheckDataCommand {
  Path folder, out = "data-report.html";
  int object = data::kAnyObject;

  Answer operator()() const;
};

struct ReportCommand {
  Path run;

  Answer operator()(Device device) const;
};

struct SweepCommand {
  Path out;
  StudyKind kind = StudyKind::weights;
  int seeds = 3;
  std::vector<std::string> only;
  Json choices = Json::object();

  Answer operator()(Device device, Team team) const;
};

struct InspectCommand {
  Path run;
  bool replay = false, against_fp64 = false;
  std::optional<DType> precision, head_precision;  ///< The run's own, unless given.
  std::vector<std::string> dump;                   ///< Parts of tensors' names.
  Path dump_folder;

  Answer operator()(Device device) const;
};

struct DemoCommand {
  Path out;  ///< If empty, the first of runs/demo, runs/demo-2, ... that is free.
  int64_t steps = 3000;

  Answer operator()(Device device) const;
};

struct GradcheckCommand {
  std::string filter;

  Answer operator()(Device device) const;
};

struct DoctorCommand {
  std::string filter;

  Answer operator()(Device device) const;
};

}  // namespace posegrad::experiments
