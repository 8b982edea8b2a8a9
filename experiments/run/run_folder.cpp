#include "experiments/run/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

namespace posegrad::experiments {

Settings RunFolder::settings() const {
  require(exists(settings_file()), "{} is not a run: {} is missing", path.string(), settings_file().string());
  try {
    return data::Document(settings_file()).root();
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", settings_file().string(), error.what());
  }
}

Json RunFolder::settings_to_resume(bool resume) const {
  if (resume && exists(settings_file())) return data::Document(settings_file()).root();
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
  if (exists(checkpoint())) rename(checkpoint(), path / kPreviousCheckpoint);
  rename(next, checkpoint());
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

Json RunFolder::result() const {
  return exists(result_file()) ? data::Document(result_file()).root() : Json();
}

void require_unused(const Path& folder, std::string_view advice) {
  require(!exists(folder) || (is_directory(folder) && is_empty(folder)),
          "{} already exists and is not empty: {}", folder.string(), advice);
}

FolderLock::FolderLock(const Path& folder) {
  create_directories(folder);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    fail("another process is training in {}", folder.string());
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

StepLog::StepLog(Path path, int64_t last_step) : path_(std::move(path)) {
  std::string kept;
  for (const Json& row : read(path_)) {
    if (row["step"] <= last_step) kept += to_text(row) + "\n";
  }
  write_file(path_, kept);
}

void StepLog::append(const Json& row) const { append_to_file(path_, to_text(row) + "\n"); }

std::vector<Json> StepLog::read(const Path& path, const std::vector<std::string>& keys) {
  const auto wanted = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    return keys.empty() || depth != 1 || event != Json::parse_event_t::key ||
           std::ranges::count(keys, parsed.get<std::string>()) > 0;
  };
  std::vector<Json> rows;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (Json row = Json::parse(line, wanted, false); row.contains("step")) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace posegrad::experiments
