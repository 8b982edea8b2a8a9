#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/run/gradient_rows.h"
#include "experiments/run/trainer.h"

namespace posegrad::experiments {
namespace {

/// A saved step: a checkpoint or a fault bundle.
struct SavedStep {
  Path file;
  nn::Archive archive = nn::load_safetensors(file);

  Json operator[](const std::string& key) const {
    return archive.metadata.contains(key) ? metadata_of(archive, key, file) : Json();
  }

  std::unique_ptr<Trainer> rebuild(Device device, std::optional<DType> precision,
                                   std::optional<DType> head_precision) const {
    Settings settings = metadata_of(archive, "settings", file);
    // Another precision for the body also lifts the heads, unless theirs is given too.
    settings.head_precision =
        head_precision.value_or(precision ? accumulator_of(*precision) : settings.head_precision);
    settings.precision = precision.value_or(settings.precision);
    auto trainer = std::make_unique<Trainer>(resumed_settings(settings, Json::object()),
                                             ModelCard::read_from(archive, file), device);
    trainer->restore(archive, file);
    return trainer;
  }
};

/// The fault, unless the run has since gone past it.
SavedStep latest_step(const Path& run) {
  if (is_regular_file(run)) return {run};
  const RunFolder folder{run};
  if (!exists(folder.fault_bundle())) return {folder.checkpoint()};
  SavedStep fault{folder.fault_bundle()};
  if (!exists(folder.checkpoint())) return fault;
  SavedStep checkpoint{folder.checkpoint()};
  return checkpoint["step"] > fault["step"] ? checkpoint : fault;
}

/// Adds `error_vs_fp64` to each row that has a namesake in the same step in fp64: |x - x64| / |x64|.
void add_fp64_errors(Json& rows, const std::vector<TensorSummary>& tensors, const Trainer& exact) {
  const nn::StepReport truth =
      nn::StepInspection(exact.step(), [](const TensorSummary& /*any*/) { return true; }).look();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto same = std::ranges::find_if(truth.tensors, [&](const TensorSummary& t) {
      return t.name == tensors[i].name && t.role == tensors[i].role && t.shape == tensors[i].shape;
    });
    if (same == truth.tensors.end()) continue;
    const std::vector<double> expected = values_of(same->kept);
    double squares = 0;
    for (size_t n = 0; const double value : values_of(tensors[i].kept))
      squares += std::pow(value - expected[n++], 2);
    rows[i]["error_vs_fp64"] = squares == 0 ? 0 : std::sqrt(squares) / same->norm;
  }
}

std::string tables_of(const Json& found) {
  std::string text;
  Json role;
  for (const Json* rows : {&found["activations"], &found["gradients"]}) {
    for (const Json& row : *rows) {
      if (std::exchange(role, row["role"]) != row["role"]) {
        text += fmt::format("\n{:<38}{:>10}{:>10}{:>7}{:>7}{:>11}{:>11}{:>10}{:>13}{:>10}{:>8}\n",
                            role.get<std::string>(), "norm", "largest", "NaN", "Inf", "fp16 over",
                            "fp16 under", "vs fp64", "translation", "rotation", "cosine");
      }
      const auto cell = [&](const char* key, int width, const char* format = "{:.2e}") {
        text += fmt::format("{:>{}}",
                            row.contains(key) && std::isfinite(number_of(row[key]))
                                ? fmt::format(fmt::runtime(format), number_of(row[key]))
                                : "-",
                            width);
      };
      text += fmt::format("{:<38}", row["name"].get<std::string>());
      for (const char* key : {"norm", "largest"}) cell(key, 10);
      for (const char* key : {"nan", "inf"}) cell(key, 7, "{:.0f}");
      for (const char* key : {"fp16_overflow", "fp16_underflow"}) cell(key, 11, "{:.3f}");
      cell("error_vs_fp64", 10);
      cell("translation", 13);
      cell("rotation", 10);
      cell("cosine", 8, "{:.2f}");
      text += row["huge"] == true ? "  huge\n" : "\n";
    }
  }
  return text;
}

/// Sorts the tensors' rows into `activations` and `gradients`, and gives a parameter's its split by term.
void file_rows(Json& found, Json rows, const Json& parameters) {
  for (Json& row : rows) {
    const auto parameter =
        std::ranges::find_if(parameters, [&](const Json& split) { return split["name"] == row["name"]; });
    if (parameter != parameters.end()) {
      Json merged = *parameter;
      merged.update(row);
      row = merged;
    }
    found[row["role"] == name_of(Role::activation) ? "activations" : "gradients"].push_back(row);
  }
}

}  // namespace

Answer InspectCommand::operator()(Device device) const {
  const SavedStep saved = latest_step(run);
  const std::unique_ptr<Trainer> trainer = saved.rebuild(device, precision, head_precision);
  Json found{{"file", saved.file},
             {"step", static_cast<int64_t>(trainer->state().step) + 1},
             {"first_nonfinite", saved["first_nonfinite"]},
             {"dumped", Json::array()}};
  if (replay || precision || head_precision) found["first_nonfinite"] = trainer->first_nonfinite();
  if (replay && !saved["gradient_checksum"].is_null())
    found["same_bits"] = saved["gradient_checksum"] == trainer->gradient_checksum();

  const auto wanted = [&](const TensorSummary& tensor) {
    return std::ranges::any_of(
        dump, [&](const std::string& part) { return tensor.name.find(part) != std::string::npos; });
  };
  const nn::StepReport report = nn::StepInspection(trainer->step(), [&](const TensorSummary& tensor) {
                                  return against_fp64 || wanted(tensor);
                                }).look_and_step();
  const Path folder = dump_folder.empty() ? saved.file.parent_path() / "tensors" : dump_folder;
  Json rows;
  std::vector<data::OutputFile> files;
  for (const TensorSummary& tensor : report.tensors) {
    rows.push_back(row_of(tensor));
    std::string name = fmt::format("{}.{}.npy", tensor.name, name_of(tensor.role));
    std::ranges::replace(name, '/', '.');
    files.push_back({wanted(tensor) ? folder / name : Path(), data::Output::array});
  }
  data::prepare_outputs(files, files_of_run(saved.file));
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].path.empty()) continue;
    nn::save_npy(files[i].path, report.tensors[i].kept);
    found["dumped"].push_back(files[i].path);
  }
  require(dump.empty() || !found["dumped"].empty(), "--dump: no tensor has \"{}\" in its name",
          fmt::join(dump, "\" or \""));
  if (against_fp64) add_fp64_errors(rows, report.tensors, *saved.rebuild(device, DType::f64, DType::f64));
  file_rows(found, rows, parameter_rows(report, trainer->terms_per_head()));
  found.update({{"loss_scale", report.loss_scale},
                {"terms", report.terms},
                {"trunk", trunk_row(report, trainer->terms_per_head())}});

  std::string text =
      fmt::format("{}\nStep {} of {}. Norms and magnitudes of gradients carry the loss scale, {}.\n",
                  tables_of(found), found["step"].dump(), saved.file.string(), report.loss_scale);
  if (!found["dumped"].empty())
    text += fmt::format("Wrote {} tensors to {}.\n", found["dumped"].size(), folder.string());
  if (found.contains("same_bits"))
    text += fmt::format("The loss and gradients {} the run's bits.\n",
                        found["same_bits"] == true ? "have" : "do not have");
  text += found["first_nonfinite"].is_null()
              ? "Every value is finite."
              : "First value that is not finite: " + describe_fault(found["first_nonfinite"]);
  return {found, text};
}

}  // namespace posegrad::experiments
