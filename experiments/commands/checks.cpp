// gradcheck and doctor: the case list, against finite differences and against its references.

#include "experiments/cases/trials.h"
#include "experiments/commands/commands.h"
#include "kernels/backend.h"

namespace posegrad::experiments {
namespace {

void conclude(Answer& answer) {
  const Json& rows = answer.json["cases"];
  const auto failed = std::ranges::count_if(rows, [](const Json& row) { return row["passed"] == false; });
  answer.json["passed"] = failed == 0;
  answer.text += fmt::format("{} passed, {} failed", std::ssize(rows) - failed, failed);
  if (failed > 0) answer.code = Answer::untrustworthy;
}

}  // namespace

Answer GradcheckCommand::operator()(Device device) const {
  Answer answer{{{"cases", Json::array()}}, ""};
  for (const cases::Case& subject : cases::all_cases(filter)) {
    const GradientCheck check = cases::differentiate(subject, device);
    if (check.inputs.empty()) continue;
    const auto worst = std::ranges::max_element(check.inputs, {}, &GradientEvidence::error);
    answer.json["cases"].push_back({{"name", subject.name},
                                    {"passed", check.passed},
                                    {"error", worst->error},
                                    {"input", worst - check.inputs.begin()},
                                    {"element", worst->element},
                                    {"analytic", worst->analytic},
                                    {"numeric", worst->numeric}});
    answer.text += fmt::format("{:<7}{:<58}error {:.1e}: analytic {: .9e}, numeric {: .9e}\n",
                               check.passed ? "ok" : "FAILED", subject.name, worst->error, worst->analytic,
                               worst->numeric);
  }
  require(!answer.text.empty(), "no case with \"{}\" in its name has a gradient", filter);
  conclude(answer);
  return answer;
}

Answer DoctorCommand::operator()(Device device) const {
  const std::string problem = kernels::why_no_cuda();
  const std::string cpu = kernels::cpu_backend().describe();
  const std::string gpu = problem.empty() ? kernels::cuda_backend().describe() : problem;
  Answer answer{{{"cpu", cpu},
                 {"cuda", gpu},
                 {"cuda_available", problem.empty()},
                 {"device", name_of(device)},
                 {"libraries", kernels::vendor_libraries()}},
                fmt::format("{}\nCUDA: {}\n", cpu, gpu)};
  for (const auto& [library, found] : answer.json["libraries"].items())
    answer.text += fmt::format("{}: {}\n", library, found == true ? "found" : "not found");
  answer.text += fmt::format("Checking the kernels on {} against fp64 references\n", name_of(device));

  for (const cases::Trial& trial : cases::trials_of(device, filter)) {
    const cases::Agreement agreement = trial.run();
    answer.json["cases"].push_back({{"name", trial.subject.name},
                                    {"precision", trial.dtype},
                                    {"passed", agreement.passed()},
                                    {"value_error", agreement.value_error},
                                    {"gradient_error", agreement.gradient_error},
                                    {"tolerance", agreement.tolerance}});
    if (agreement.passed()) continue;
    answer.text += fmt::format(
        "FAILED {} in {}: errors of {:.1e} in the value and {:.1e} in the gradients, past {:.1e}\n",
        trial.subject.name, name_of(trial.dtype), agreement.value_error, agreement.gradient_error,
        agreement.tolerance);
  }
  conclude(answer);
  return answer;
}

}  // namespace posegrad::experiments
