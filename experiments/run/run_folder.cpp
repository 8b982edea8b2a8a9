#include "experiments/run/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace posegrad::experiments {
namespace {

Json read_json(const Path& file) {
  Json json = from_text(read_file(file));
  require(json.is_object(), "cannot read {}: it is truncated or malformed", file.string());
  return json;
}

}  // namespace

Settings RunFolder::settings() const {
  require(exists(settings_file()), "{} is not a run: {} is missing", path.string(), settings_file().string());
  try {
    return read_json(settings_file());
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", settings_file().string(), error.what());
  }
}

Json RunFolder::settings_to_resume(bool resume) const {
  if (resume && exists(settings_file())) return read_json(settings_file());
  require_unused(path, exists(settings_file())
                           ? "add --resume to go on with that run, or choose another --out"
                           : "choose another --out");
  return nullptr;
}

Settings RunFolder::settings_for(const Json& choices, bool resume) const {
  if (!settings_to_resume(resume).is_null()) return resumed_settings(settings(), choices);
  require(choices.contains("data"), "{}--data is required",
          resume ? path.string() + " holds no run to resume, so " : "");
  return new_settings(choices);
}

void RunFolder::save_checkpoint(const nn::Archive& archive) const {
  const Path next = path / "next.safetensors";
  nn::save_safetensors(next, archive);
  if (exists(checkpoint())) rename_file(checkpoint(), path / kPreviousCheckpoint);
  rename_file(next, checkpoint());
}

bool RunFolder::has_checkpoint() const { return exists(checkpoint()) || exists(path / kPreviousCheckpoint); }

nn::Archive RunFolder::load_checkpoint() const {
  try {
    return nn::load_safetensors(checkpoint());
  } catch (const Error& damage) {
    const Path previous = path / kPreviousCheckpoint;
    if (!exists(previous)) throw;
    nn::Archive archive = nn::load_safetensors(previous);
    fmt::print(stderr, "{}; going on from {}\n", damage.what(), previous.string());
    std::error_code unless_gone;  // Set aside, it cannot take the good one's place at the next save.
    rename(checkpoint(), path / "damaged.safetensors", unless_gone);
    return archive;
  }
}

Json RunFolder::result() const { return exists(result_file()) ? read_json(result_file()) : Json(); }

void RunFolder::require_writable() const {
  for (const Path& file : {settings_file(), model(), checkpoint(), path / kPreviousCheckpoint, fault_bundle(),
                           metrics(), gradients(), mesh(), report(), result_file()})
    posegrad::require_writable(file);
}

Path model_file(const Path& run) { return is_regular_file(run) ? run : RunFolder{run}.model(); }

RunFolder folder_of(const Path& run) { return {model_file(run).parent_path()}; }

std::vector<Path> files_of_run(const Path& run) {
  const RunFolder folder = folder_of(run);
  if (!exists(folder.settings_file())) return {model_file(run)};
  return {model_file(run),
          folder.model(),
          folder.checkpoint(),
          folder.path / RunFolder::kPreviousCheckpoint,
          folder.fault_bundle(),
          folder.mesh(),
          absolute(folder.settings_file()).parent_path()};
}

void require_unused(const Path& folder, std::string_view advice) {
  require(!exists(folder) || (is_directory(folder) && is_empty(folder)),
          "{} already exists and is not empty: {}", folder.string(), advice);
}

FolderLock::FolderLock(const Path& folder) {
  require(!exists(folder) || is_directory(folder), "{} already exists and is not a folder", folder.string());
  for (Path above = absolute(folder); !exists(above); above = above.parent_path()) made_.push_back(above);
  create_directories(folder);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(descriptor_ >= 0, "cannot open {}: {}", folder.string(), std::strerror(errno));
  // The process that held the folder a moment ago may have removed it.
  struct stat held {};
  struct stat named {};
  if ((flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      fstat(descriptor_, &held) != 0 || stat(folder.c_str(), &named) != 0 || held.st_ino != named.st_ino) {
    close(descriptor_);
    fail("another process is working in {}", folder.string());
  }
}

FolderLock::~FolderLock() {
  for (const Path& folder : made_) rmdir(folder.c_str());
  close(descriptor_);
}

std::unique_ptr<FolderLock> lock_for_team(const Path& folder, Team team) {
  std::unique_ptr<FolderLock> lock = team.leads() ? std::make_unique<FolderLock>(folder) : nullptr;
  team.any(false);
  return lock;
}

StepLog::StepLog(Path path, int64_t last_step) : path_(std::move(path)) {
  append_to_file(path_, "");
  std::ifstream file(path_);
  std::streamoff kept = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    if (const Json row = from_text(line); row.contains("step") && row["step"] <= last_step)
      kept = file.tellg();
  }
  resize_file(path_, kept);
}

void StepLog::append(const Json& row) const { append_to_file(path_, to_text(row) + "\n"); }

void StepLog::for_each(const Path& path, const std::function<void(Json)>& visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (Json row = from_text(line); row.contains("step")) visit(std::move(row));
  }
}

std::vector<Json> StepLog::read(const Path& path, const std::vector<std::string>& keys) {
  std::vector<Json> rows;
  for_each(path, [&](Json row) {
    Json& kept = rows.emplace_back();
    for (const std::string& key : keys) kept[key] = std::move(row[key]);
    if (keys.empty()) kept = std::move(row);
  });
  return rows;
}

}  // namespace posegrad::experiments
