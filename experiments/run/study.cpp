#include "experiments/run/study.h"

#include "experiments/run/progress.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

std::vector<Study::Variant> weight_variants() {
  constexpr std::array<std::array<double, 2>, 11> kWeights{{{0.01, 0},
                                                            {0, 1},
                                                            {0.001, 1},
                                                            {0.005, 1},
                                                            {0.006, 1},
                                                            {0.0075, 1},
                                                            {0.005, 0.5},
                                                            {0.005, 1.2},
                                                            {0.005, 1.5},
                                                            {0.005, 2},
                                                            {0.005, 3}}};
  std::vector<Study::Variant> variants;
  variants.reserve(kWeights.size());
  for (const auto& [alpha, beta] : kWeights) {
    variants.push_back(
        {fmt::format("alpha{}_beta{}", alpha, beta),
         fmt::format("α = {}, β = {}", alpha, beta),
         {{"recipe", "paper"}, {"size", 64}, {"width", 0.25}, {"alpha", alpha}, {"beta", beta}}});
  }
  return variants;
}

std::vector<Study::Variant> ablation_variants() {
  return {
      {"joint", "the joint recipe", Json::object()},
      {"millimetres", "camera centre in millimetres", {{"translation", "millimetres"}}},
      {"learned",
       "the same, with learned weights",
       {{"translation", "millimetres"}, {"learned_weights", true}}},
      {"normalised", "normalised camera centre", {{"translation", "normalised"}}},
      {"separate",
       "the same, with separate branches",
       {{"translation", "normalised"}, {"separate_branches", true}}},
      {"one-guess", "one guess", {{"guesses", 1}}},
      {"no-symmetries", "symmetries ignored in training", {{"symmetries", false}}},
      {"euclidean", "the paper's quaternion loss", {{"loss", "euclidean"}}},
      {"sign-invariant", "sign-invariant quaternion loss", {{"loss", "sign-invariant"}}},
      {"geodesic", "geodesic loss", {{"loss", "geodesic"}}},
      {"surface", "Brégier's surface distance", {{"loss", "surface"}}},
      {"reprojection", "reprojection loss", {{"loss", "reprojection"}}},
      {"quaternion", "quaternion head", {{"rotation", "quaternion"}}},
      {"6d", "6D head", {{"rotation", "6d"}}},
      {"no-batch-norm", "no batch norm", {{"batch_norm", false}}},
      {"no-augment", "no augmentation", {{"augment", false}}},
  };
}

std::vector<Study::Variant> recipe_variants() {
  return {{"paper", "the paper's loss", {{"recipe", "paper"}, {"size", 64}, {"width", 0.25}}},
          {"joint", "the joint recipe", Json::object()}};
}

Json choices_for(const Study::Variant& variant, int seed) {
  Json choices = variant.choices;
  choices["seed"] = seed;
  return choices;
}

}  // namespace

Study::Study(Path folder, StudyKind kind, int seeds, const Json& choices,
             const std::vector<std::string>& only)
    : folder(std::move(folder)),
      kind(kind),
      seeds(seeds),
      variants(
          std::array{weight_variants, ablation_variants, recipe_variants}.at(static_cast<size_t>(kind))()) {
  for (const char* key : {"recipe", "alpha", "beta", "seed"})
    require(!choices.contains(key), "a sweep sets --{} itself", key);
  std::vector<std::string> names;
  for (Variant& variant : variants) {
    // The user's choices stand, except for what makes an ablation's variant what it is.
    Json merged = kind == StudyKind::ablation ? choices : variant.choices;
    merged.update(kind == StudyKind::ablation ? variant.choices : choices);
    variant.choices = merged;
    names.push_back(variant.name);
  }
  for (const std::string& name : only)
    require(std::ranges::count(names, name) > 0, "--only: {} is not one of {}", name, fmt::join(names, ", "));
  for (Variant& variant : variants) {
    if (only.empty() || std::ranges::count(only, variant.name) > 0) variant.seeds = seeds;
    while (exists(run(variant, this->seeds + 1).settings_file())) ++this->seeds;
  }
  std::erase_if(variants, [&](const Variant& variant) {
    return variant.seeds == 0 && !exists(run(variant, 1).settings_file());
  });
  for (const Variant& variant : variants) new_settings(variant.choices);  // Refuse now, not hours in.
}

void Study::require_same_study() const {
  const Path marker = folder / kSummaryName;
  if (!exists(marker)) return require_unused(folder, "choose another --out");
  const Json stored = from_text(read_file(marker));
  require(!stored.contains("study") || stored["study"] == Json(kind),
          "{} holds another --study: choose another --out", folder.string());
  for (const Path& file : {marker, folder / "report.html"}) require_writable(file);

  std::map<std::pair<int, bool>, std::array<std::string, 2>> fingerprints;  // By size and crop.
  for (const Variant& variant : variants) {
    for (int seed = 1; seed <= seeds; ++seed) {
      const RunFolder place = run(variant, seed);
      if (!exists(place.settings_file())) continue;
      Settings settings = new_settings(choices_for(variant, seed));
      require_same_run(place.settings(), settings);
      settings.least_visible = place.settings().least_visible;
      settings.undistort_recordings = place.settings().undistort_recordings;
      if (!exists(place.model())) continue;
      const ModelCard card = ModelCard::read_from(nn::load_safetensors(place.model()), place.model());
      auto& [training, held_out] = fingerprints[{settings.size, settings.crop}];
      if (training.empty()) {
        const TrainingData data(settings, card.framing);
        training = data.fingerprint();
        held_out = data.held_out_fingerprint();
      }
      const Json result = place.result();
      require(card.data_fingerprint == training &&
                  (result.is_null() || result.value("held_out_fingerprint", held_out) == held_out),
              "the images or labels in {} are not those that {} was trained on: choose another --out",
              settings.data, place.path.string());
    }
  }
}

void Study::train_all(Device device, Team team) const {
  std::vector<std::pair<RunFolder, Json>> jobs;
  for (int seed = 1; seed <= seeds; ++seed) {
    for (const Variant& variant : variants) {
      if (seed > variant.seeds) continue;
      const RunFolder place = run(variant, seed);
      const Json choices = choices_for(variant, seed);
      const Settings settings = place.settings_for(choices, true);
      const Json result = place.result();
      if (result.is_null() || (result["last_step"] != settings.steps && result["first_nonfinite"].is_null()))
        jobs.emplace_back(place, choices);
    }
  }
  team.any(false);  // Everyone has the same list before anyone starts.
  std::erase_if(jobs,
                [team, turn = 0](const auto& /*job*/) mutable { return turn++ % team.size != team.rank; });
  const auto work = [&](size_t job) {
    if (stop_requested()) return;
    const auto& [place, choices] = jobs[job];
    const FolderLock lock(place.path);
    const Settings settings = place.settings_for(choices, true);
    train(settings, TrainingData(settings), place, device, place.path.filename());
  };
  if (device == Device::cpu) return for_each_job(jobs.size(), work);
  for (size_t job = 0; job < jobs.size(); ++job) work(job);
}

Json Study::summary() const {
  Json rows = Json::array();
  for (const Variant& variant : variants) {
    Json row{{"name", variant.name},
             {"description", variant.description},
             {"runs", Json::array()},
             {"mean", Json::object()}};
    for (int seed = 1; seed <= seeds; ++seed) {
      if (Json result = run(variant, seed).result(); !result.is_null() && !result["held_out"].is_null())
        row["runs"].push_back(std::move(result));
    }
    std::set<int64_t> lengths;
    for (const Json& result : row["runs"]) lengths.insert(result["last_step"].get<int64_t>());
    if (!lengths.empty() && lengths != std::set{new_settings(variant.choices).steps})
      row["description"] =
          fmt::format("{}, after {} steps", variant.description, fmt::join(lengths, " and "));
    for (const Json& result : row["runs"]) {
      for (const auto& [key, score] : result["held_out"].items()) {
        // An older run lacks some figures.
        if (!std::ranges::all_of(row["runs"],
                                 [&key = key](const Json& other) { return other["held_out"].contains(key); }))
          continue;
        row["mean"][key] =
            row["mean"].value(key, 0.0) + number_of(score) / static_cast<double>(row["runs"].size());
      }
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace posegrad::experiments
