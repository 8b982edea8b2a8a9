// The commands that speak other tools' formats.

#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/interop/bop_scores.h"
#include "experiments/interop/onnx_export.h"

namespace posegrad::experiments {

Answer ScoreCommand::operator()() const {
  const Json scores = bop_scores(data::read_bop_results(results), data,
                                 data::split_named_by(results).value_or("test"), only_attempted);
  const auto line = [](const std::string& name, const Json& row) {
    return fmt::format("\n{:<8}{:>8}{:10.6f}{:10.6f}{:10.6f}{:10.6f}", name, row["targets"].dump(),
                       number_of(row["mssd"]), number_of(row["mspd"]), number_of(row["add"]),
                       number_of(row["add_s"]));
  };
  std::string text =
      fmt::format("{:<8}{:>8}{:>10}{:>10}{:>10}{:>10}", "object", "targets", "MSSD", "MSPD", "ADD", "ADD-S");
  for (const auto& [object, row] : scores["objects"].items()) text += line(object, row);
  return {scores, text + line("all", scores)};
}

Answer ExportCommand::operator()() const {
  const std::unique_ptr<PoseModel> model = PoseModel::load(run, {Device::cpu, DType::f32});
  data::prepare_outputs({{onnx, data::Output::onnx}}, files_of_run(run));
  write_file(onnx, to_onnx(*model));
  const ModelCard& card = model->card();
  return {{{"onnx", onnx}, {"size", card.layout.size}, {"outputs", card.coding.columns()}},
          fmt::format("Wrote {0}: image [N, 3, {1}, {1}], RGB in [0, 1], to outputs [N, {2}]", onnx.string(),
                      card.layout.size, card.coding.columns())};
}

}  // namespace posegrad::experiments
