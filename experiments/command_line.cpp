#include "experiments/command_line.h"

#include "experiments/commands/commands.h"
#include "experiments/machine_options.h"
#include "experiments/matching/pair_scores.h"
#include "experiments/options.h"

namespace posegrad::experiments {
namespace {

/// Spells each command's fields as options, and runs the command that was chosen.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "posegrad " POSEGRAD_VERSION);
    app_.require_subcommand(0, 1);
    app_.add_flag("--json")->description("Print one JSON object, and nothing else, on standard output");
    add_training_commands();
    add_model_commands();
    add_rgbd_commands();
    add_exchange_commands();
    add_checking_commands();
  }

  /// Returns nothing if it has answered by printing help.
  std::optional<Answer> run(std::vector<std::string> arguments, std::ostream& out) {
    for (std::string& word : arguments) {  // CLI11 would take a file named [a,b] for a list of two.
      if (word.starts_with('[') && word.ends_with(']') && exists(Path(word))) word.insert(0, "./");
    }
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      app_.exit(request, out);
      return std::nullopt;
    }
    require(answer_.has_value(), "name a command; posegrad --help lists them");
    return answer_;
  }

 private:
  template <class Command>
  std::pair<CLI::App&, Command&> add(const char* name, const char* help) {
    const auto command = std::make_shared<Command>();
    CLI::App& parser = *app_.add_subcommand(name, help);
    parser.add_flag("--json")->description("Print one JSON object, and nothing else, on standard output");
    machine_.add_to(parser);
    if constexpr (std::invocable<Command, Compute>) {
      add_enum<DType>(parser, "--precision", precision_, "How activations are stored");
    }
    parser.callback([this, command] {
      constexpr bool kInTeam = std::invocable<Command, Device, Team>;
      const Team team = kInTeam ? Team::join() : Team{};
      const Device device =
          machine_.choose(std::invocable<Command> || std::same_as<Command, RegisterCommand> ||
                          std::same_as<Command, AlignCommand>);
      if constexpr (kInTeam) {
        answer_ = (*command)(device, team);
        Team::leave();
      } else if constexpr (std::invocable<Command>) {
        answer_ = (*command)();
      } else if constexpr (std::invocable<Command, Device>) {
        answer_ = (*command)(device);
      } else {
        answer_ = (*command)(Compute(device, precision_));
      }
    });
    return {parser, *command};
  }

  static CLI::Option* add_units(CLI::App& parser, std::optional<double>& unit) {
    const std::map<std::string, double> units{{"mm", 1e-3}, {"cm", 1e-2}, {"m", 1}, {"in", 0.0254}};
    return parser
        .add_option_function<std::string>(
            "--units", [&unit, units](const std::string& name) { unit = units.at(name); },
            "The mesh's units; unless given, those that its file states, or else mm")
        ->check(CLI::IsMember(units));
  }

  static void add_variety(CLI::App& parser, RenderCommand& render) {
    data::Variety& variety = render.options.variety;
    for (CLI::Option* option :
         {parser.add_flag("--vary", render.vary, "All of these, for a network that has to take photographs"),
          parser.add_flag("--vary-background", variety.background, "Random patterns"),
          parser.add_option("--backgrounds", variety.pictures, "A folder of pictures to add to them"),
          parser.add_flag("--vary-light", variety.light, "The lamp, the exposure and the object's colour"),
          parser.add_flag("--vary-blur", variety.blur, "Defocus and motion"),
          parser.add_option("--vary-distance", variety.distance, "By up to this share; 0.12 with --vary")
              ->check(between(0, 0.6)),
          parser.add_option("--vary-roll", variety.roll, "By up to so many degrees; 30 with --vary")
              ->check(between(0, 180)),
          parser
              .add_option("--vary-occlusion", variety.occlusion,
                          "In this share of the views; 0.4 with --vary")
              ->check(between(0, 1))}) {
      option->group("Variety");
    }
  }

  void add_predict_command() {
    auto [parser, predict] = add<PredictCommand>("predict", "Estimate the camera's pose for each image");
    parser.add_option("RUN", predict.run, "A run's folder, or a model file")->required();
    CLI::Option* images =
        parser.add_option("IMAGE", predict.images, "PNG, JPEG, TIFF, BMP or PNM files, or folders of them");
    CLI::Option* box = parser
                           .add_option("--box", predict.box,
                                       "LEFT,TOP,WIDTH,HEIGHT around the whole object, in a photograph")
                           ->delimiter(',')
                           ->allow_extra_args(false)
                           ->check(between(-1e5, 1e5));
    parser.add_option("--depth", predict.depth, "Refine the pose against this depth image")->needs(box);
    parser.add_option("--overlay", predict.overlay, "Draw the mesh over the photograph, in this PNG file")
        ->needs(box);
    add_units(parser, predict.unit)
        ->needs(parser.add_option("--mesh", predict.mesh, "The run's own unless given"));
    CLI::Option* bop =
        parser.add_option("--bop", predict.bop, "Estimate every labelled box of the object in this data set")
            ->excludes(images)
            ->excludes(box);
    bop->needs(
        parser
            .add_option("--results", predict.results, "Add them to this file, named method_dataset-split.csv")
            ->needs(bop));
    parser.add_flag("--refine", predict.refine, "Against the data set's depth")->needs(bop);
    add_sensor_options(parser, predict.sensor);
  }

  void add_exchange_commands() {
    {
      auto [parser, check] =
          add<CheckDataCommand>("check-data", "Say what a data set holds, and what cannot be used");
      parser.add_option("DIR", check.folder, "Anything that train or register reads")->required();
      parser.add_option("--object", check.object, "Only this one")->check(between(0, 999999));
      parser.add_option("--out", check.out, "The page with the contact sheet and the viewpoints")
          ->capture_default_str();
    }
    {
      auto [parser, score] = add<ScoreCommand>("score", "Score a BOP result file");
      parser.add_option("RESULTS", score.results, "method_dataset-split.csv")->required();
      parser.add_option("--data", score.data, "The data set's folder")->required();
      parser.add_flag("--only-attempted", score.only_attempted, "Leave out the targets that have no result");
    }
    auto [parser, command] = add<ExportCommand>("export", "Write a run's network for other tools");
    parser.add_option("RUN", command.run, "A run's folder, or a model file")->required();
    parser.add_option("--onnx", command.onnx, "The file to write")->required();
  }

  void add_training_commands() {
    {
      auto [parser, demo] =
          add<DemoCommand>("demo", "Train on a built-in part, with the paper's loss and with ours");
      parser.add_option("--out", demo.out, "A new folder; runs/demo unless given");
      parser.add_option("--steps", demo.steps, "For each of the two networks")
          ->check(between(1, 1e9))
          ->capture_default_str();
    }
    {
      auto [parser, render] = add<RenderCommand>("render", "Make a labelled BOP data set from a CAD model");
      parser.add_option("--mesh", render.mesh, "A PLY, OBJ, STL, OFF, COLLADA or glTF file")->required();
      parser.add_option("--out", render.out, "A new folder, or that of a render that was interrupted")
          ->required();
      add_units(parser, render.unit);
      parser
          .add_option("--object", render.options.object, "Its id; the number in the file's name unless given")
          ->check(between(0, 999999));
      parser.add_option("--size", render.options.size, "The images' side, in pixels")
          ->check(between(32, 4096))
          ->capture_default_str();
      parser.add_option("--distance", render.options.distance, "Metres; 0.64, or what fits, unless given")
          ->check(between(1e-6, 1e6));
      parser
          .add_option("--views", render.options.views,
                      "Random viewpoints, in place of T-LESS's grid of 1,296")
          ->check(between(1, 999999));
      parser.add_option("--seed", render.options.seed, "For --views and the variety")
          ->check(between(0, 1e18));
      add_variety(parser, render);
    }
    {
      auto [parser, train] = add<TrainCommand>("train", "Train PoseNet");
      parser.add_option("--out", train.out, "The run's folder")->required();
      parser.add_flag("--resume", train.resume, "Go on with the run in --out, with its own settings");
      add_settings(parser, train.choices);
    }
    auto [parser, sweep] = add<SweepCommand>(
        "sweep",
        "Run, or go on with, a study: of alpha and beta, of the joint recipe's parts, or of both recipes");
    parser.add_option("--out", sweep.out, "The study's folder")->required();
    add_enum<StudyKind>(parser, "--study", sweep.kind, "weights unless given");
    parser.add_option("--seeds", sweep.seeds, "Runs of each variant")
        ->check(between(1, 100))
        ->capture_default_str();
    parser.add_option("--only", sweep.only, "Just these variants, by name")->delimiter(',');
    add_settings(parser, sweep.choices);
    parser.get_option("--data")->required();
  }

  void add_model_commands() {
    {
      auto [parser, eval] = add<EvalCommand>("eval", "Score a run on its held-out images");
      parser.add_option("RUN", eval.run, "A run's folder")->required();
      parser.add_option("--data", eval.data, "Score every frame of this folder instead");
      parser.add_flag("--skip-missing", eval.skip_missing,
                      "With --data: go on without frames whose image or label is missing");
    }
    add_predict_command();
    {
      auto [parser, upgrade] = add<UpgradeCommand>(
          "upgrade", "Give an older model the evidence that predict checks its poses with");
      parser.add_option("RUN", upgrade.run, "A run's folder, or a model file")->required();
      parser.add_option("--data", upgrade.data, "What it was trained on; the run's own unless given");
      parser.add_option("--out", upgrade.out, "Write this file, and leave the model's own as it is");
    }
    auto [parser, report] =
        add<ReportCommand>("report", "Write a run's report.html again, also while it trains");
    parser.add_option("RUN", report.run, "A run's folder")->required();
  }

  void add_register_command() {
    auto [parser, command] =
        add<RegisterCommand>("register", "Find the pose between two RGB-D frames, or along a sequence");
    const std::array pair_options{
        parser.add_option("--target", command.target, "COLOR DEPTH: the frame that stays")->expected(2),
        parser.add_option("--source", command.source, "COLOR DEPTH: the frame that is moved onto it")
            ->expected(2),
        parser.add_option("--picture", command.picture, "Draw the matches in this PNG file"),
        parser.add_option("--cloud", command.cloud, "Write both frames' aligned points to this PLY file")};
    CLI::Option* sequence = parser.add_option("--sequence", command.sequence,
                                              "A 7-Scenes, TUM or ScanNet folder, or a .sens file");
    sequence->needs(parser
                        .add_option("--trajectory", command.trajectory,
                                    "Write the sequence's poses here, in TUM's format")
                        ->needs(sequence));
    parser.add_option("--stride", command.stride, "Take every N-th frame")
        ->check(between(1, 1e9))
        ->needs(sequence);
    for (CLI::Option* option : pair_options) option->excludes(sequence);
    parser.add_option("--model", command.model, "A dense matcher of your own; the shipped one unless given");
    add_sensor_options(parser, command.sensor);
  }

  void add_eval_pairs_command() {
    auto [parser, eval] =
        add<EvalPairsCommand>("eval-pairs", "Score registration on pairs of frames with known poses");
    parser.add_option("DATA", eval.data, "Sequences with poses, or pairs.csv files");
    parser.add_option("--model", eval.model,
                      "A model file or run of train-matcher; the shipped one unless given");
    parser
        .add_option("--methods", eval.methods, "With commas; register, or model and model+icp, unless given")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(
            CLI::IsMember(std::vector<std::string>(kNames<PairMethod>.begin(), kNames<PairMethod>.end())));
    parser
        .add_option("--gaps", eval.gaps,
                    "Pair frames this far apart, and pass over any pairs.csv; 20,50,80 unless given")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(between(1, 1e6));
    parser.add_option("--per-gap", eval.per_gap, "The most pairs for each gap and sequence")
        ->check(between(1, 1e6))
        ->capture_default_str();
    parser.add_flag("--held-out", eval.held_out,
                    "Only each sequence's last fifth, which train-matcher never sees");
    parser.add_option("--rooms", eval.rooms, "Add this many pairs of generated rooms")
        ->check(between(0, 1e5));
    parser
        .add_option("--strangers", eval.strangers,
                    "For each two places, add this many pairs with a frame of each")
        ->check(between(0, 1e5));
    add_sensor_options(parser, eval.sensor);
  }

  void add_rgbd_commands() {
    add_register_command();
    {
      auto [parser, align] =
          add<AlignCommand>("align", "Fit a rigid transform to weighted matches of points");
      parser
          .add_option(
              "FILE", align.file,
              "A CSV file: target_x, target_y, target_z, source_x, source_y, source_z and perhaps weight")
          ->required();
    }
    add_eval_pairs_command();
    auto [parser, train] =
        add<TrainMatcherCommand>("train-matcher", "Train a model that matches RGB-D frames");
    parser.add_option("--out", train.out, "The run's folder")->required();
    parser.add_flag("--resume", train.resume, "Go on with the run in --out, with its own settings");
    add_matcher_settings(parser, train.choices);
  }

  void add_checking_commands() {
    {
      auto [parser, inspect] = add<InspectCommand>(
          "inspect", "Show every gradient of a run's next step, or of the step that failed");
      parser.add_option("RUN", inspect.run, "A run's folder, or a checkpoint or fault bundle")->required();
      parser.add_flag("--replay", inspect.replay,
                      "Search the step for its fault anew, and compare its bits with the run's");
      add_enum<DType>(parser, "--precision", inspect.precision, "In place of the run's");
      add_enum<DType>(parser, "--head-precision", inspect.head_precision, "In place of the run's");
      parser.add_flag("--against-fp64", inspect.against_fp64,
                      "Give each tensor's error beside the same step in fp64");
      parser.add_option("--dump", inspect.dump, "Write the tensors whose names hold this text as .npy")
          ->allow_extra_args(false);
      parser.add_option("--out", inspect.dump_folder, "Where; RUN/tensors unless given");
    }
    {
      auto [parser, gradcheck] =
          add<GradcheckCommand>("gradcheck", "Check every op, loss and model against finite differences");
      parser.add_option("--filter", gradcheck.filter, "Only the cases whose names hold this text");
    }
    auto [parser, doctor] =
        add<DoctorCommand>("doctor", "Say what hardware was found, and check the kernels on it");
    parser.add_option("--filter", doctor.filter, "Only the cases whose names hold this text");
  }

  CLI::App app_{"Pose estimation, with every gradient open to inspection.", "posegrad"};
  MachineOptions machine_;
  DType precision_ = DType::f32;
  std::optional<Answer> answer_;
};

}  // namespace

int run_command_line(std::vector<std::string> arguments, std::ostream& out, std::ostream& errors) {
  const bool json = std::ranges::count(arguments, "--json") > 0;
  std::string problem;
  try {
    const std::optional<Answer> answer = CommandLine().run(std::move(arguments), out);
    if (!answer || answer->json.is_null()) return Answer::success;  // Help, or a team's leader answers.
    if (json && answer->code != Answer::success) errors << answer->text << '\n';
    out << (json ? to_text(answer->json) : answer->text) << std::endl;
    return answer->code;
  } catch (const std::bad_alloc&) {
    problem = "out of memory: try a smaller --batch, --size or --width";
  } catch (const std::exception& error) {
    problem = error.what();
  }
  std::ranges::replace(problem, '\n', ' ');
  errors << "posegrad: " << problem << '\n';
  if (json) out << to_text({{"error", problem}}) << std::endl;
  return Answer::bad_input;
}

}  // namespace posegrad::experiments
