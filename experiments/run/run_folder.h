#pragma once

#include <cstdio>

#include "experiments/run/settings.h"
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

  /// What `train` last returned here; null if it never has.
  Json result() const;
};

/// Throws unless `folder` is missing or empty. `advice` ends the message.
void require_unused(const Path& folder, std::string_view advice);

/// Makes the folder, and keeps other processes from training in it while this lives.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

/// A file with one JSON object a line, each with a `step`.
class StepLog {
 public:
  /// Drops the rows after `last_step`, which a resumed run will write again.
  StepLog(Path path, int64_t last_step);
  void append(const Json& row) const;

  /// A missing file has no rows, and a line cut short by a crash is left out.
  /// With `keys`, rows keep only those.
  static std::vector<Json> read(const Path& path, const std::vector<std::string>& keys = {});

 private:
  Path path_;
};

}  // namespace posegrad::experiments
