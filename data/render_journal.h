#pragma once

#include <map>
#include <mutex>

#include "data/document.h"

namespace posegrad::data {

/// Lets a render go on after it was killed. Its file has the recipe on the first line, and then a line for
/// each image that is done.
class RenderJournal {
 public:
  /// The `recipe` has an `object` and a count of `images`, and differs if any image would. What a render with
  /// another one has left is removed.
  RenderJournal(Path folder, const Json& recipe);

  /// What was noted for an image by an earlier run. Null unless its file is there.
  Json earlier(size_t index) const;
  /// From any thread.
  void note(size_t index, const Json& entry);
  /// Leaves only the recipe.
  void finish() const;

  Path scene() const;
  Path image(size_t index) const;
  Path mesh() const;

 private:
  void remove_render() const;

  Path folder_;
  Json recipe_;
  std::map<size_t, Json> done_;
  std::mutex mutex_;
};

/// Whether the folder holds a render that was interrupted, even before it wrote its journal.
bool is_unfinished_render(const Path& folder);

}  // namespace posegrad::data
