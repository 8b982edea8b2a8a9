#pragma once

#include <cstdio>

#include "experiments/run/settings.h"
#include "experiments/run/team.h"
#include "nn/safetensors.h"

namespace posegrad::experiments {

/// The files of one training run.
struct RunFolder {
  static constexpr const char* kPreviousCheckpoint = "previous.safetensors";

  Path path;

  Path settings_file() const { return path / "settings.json"; }
  Path model() const { return path / "model.safetensors"; }
  Path checkpoint() const { return path / "checkpoint.safetensors"; }
  Path fault_bundle() const { return path / "fault.safetensors"; }
  Path metrics() const { return path / "metrics.jsonl"; }
  Path gradients() const { return path / "gradients.jsonl"; }
  Path mesh() const { return path / "mesh.ply"; }
  Path report() const { return path / "report.html"; }
  Path result_file() const { return path / "result.json"; }

  Settings settings() const;
  /// With `resume`, the stored settings if there are any; otherwise null. Throws rather than overwrite
  /// anything.
  Json settings_to_resume(bool resume) const;
  /// The settings of the run to start here or, with `resume`, of the one that is here.
  Settings settings_for(const Json& choices, bool resume) const;
  /// The checkpoint before stays too, as previous.safetensors.
  void save_checkpoint(const nn::Archive& archive) const;
  bool has_checkpoint() const;
  /// If the checkpoint is damaged, it says so on standard error, and gives the one before.
  nn::Archive load_checkpoint() const;

  /// Throws, before the work and not after it, if one of the files that training replaces is read-only.
  void require_writable() const;

  /// What `train` last returned here; null if it never has.
  Json result() const;
};

/// `run` is a model file, or a run's folder.
Path model_file(const Path& run);
/// The folder that holds the model file.
RunFolder folder_of(const Path& run);
/// What no output may replace: the model file, and the run that it belongs to.
std::vector<Path> files_of_run(const Path& run);

/// Throws unless `folder` is missing or empty. `advice` ends the message.
void require_unused(const Path& folder, std::string_view advice);

/// Makes the folder, and keeps other processes from working in it while this lives. Take it before looking at
/// what the folder holds. The folders that it made go again if they are still empty at the end.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::vector<Path> made_;  // The innermost first.
  int descriptor_;
};

/// The leader takes the lock, and the others wait until it has.
std::unique_ptr<FolderLock> lock_for_team(const Path& folder, Team team);

/// A file with one JSON object a line, each with a `step`.
class StepLog {
 public:
  /// Drops the rows after `last_step`, which a resumed run will write again.
  StepLog(Path path, int64_t last_step);
  void append(const Json& row) const;

  /// Holds one row at a time. A missing file has no rows, and a line cut short by a crash is left out.
  static void for_each(const Path& path, const std::function<void(Json)>& visit);
  /// With `keys`, rows keep only those.
  static std::vector<Json> read(const Path& path, const std::vector<std::string>& keys = {});

 private:
  Path path_;
};

}  // namespace posegrad::experiments
