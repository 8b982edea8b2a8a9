#include "data/frame_names.h"

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include <charconv>
#include <set>

#include "data/clock.h"
#include "data/text.h"

namespace posegrad::data {
namespace {

constexpr std::array kRoles{".color", ".depth", ".pose"};
constexpr std::array kFields{&FrameFiles::color, &FrameFiles::depth, &FrameFiles::pose};
constexpr const char* kDigits = "0123456789";

/// "frame-a-0009" is the pattern "frame-a-#" with the number 9. Names sort as their frames do.
struct Name {
  std::string pattern;
  std::vector<long double> numbers;  ///< 64 bits hold Unix time in nanoseconds exactly.

  auto operator<=>(const Name&) const = default;  // NOLINT(modernize-use-nullptr): its 0 is no pointer.
};

struct NamedFile {
  Path path;
  std::string stem;  ///< In lower case, without its role and its extension.
  Name name{};
};

using Stream = std::vector<NamedFile>;
using Streams = std::array<Stream, kRoles.size()>;

/// Calls `visit(text before, whole, separator, fraction)` for each number, and returns the text after the
/// last. A fraction follows a point or, after Unix time in seconds, also a dash or an underscore.
std::string_view for_each_number(std::string_view text, auto visit) {
  const auto take = [&](size_t count) {
    const std::string_view taken = text.substr(0, count);
    text.remove_prefix(taken.size());
    return taken;
  };
  while (text.find_first_of(kDigits) != std::string_view::npos) {
    const std::string_view before = take(text.find_first_of(kDigits));
    const std::string_view whole = take(text.find_first_not_of(kDigits));
    const std::string_view separators = whole.size() == 10 && whole[0] == '1' ? "._-" : ".";
    const bool joined = text.find_first_of(separators) == 0 && text.find_first_of(kDigits) == 1;
    const char separator = joined ? take(1)[0] : '\0';
    visit(before, whole, separator, take(joined ? text.find_first_not_of(kDigits) : 0));
  }
  return text;
}

/// Fractions may be counts that nobody padded, as ROS's nanoseconds often are: .9 then comes before .10.
/// Decimals of several lengths would not end in 0, and some would start with it. Returns the counts' length,
/// or 0 for decimals.
size_t length_of_counts(const Streams& streams) {
  std::set<size_t> lengths;
  bool leading_zero = false;
  bool counted = false;
  for (const Stream& stream : streams) {
    for (const NamedFile& file : stream) {
      for_each_number(file.stem, [&](auto, auto, char separator, std::string_view fraction) {
        if (fraction.empty()) return;
        lengths.insert(fraction.size());
        leading_zero |= fraction.size() > 1 && fraction[0] == '0';
        counted |= separator != '.' || (fraction.size() > 1 && fraction.back() == '0');
      });
    }
  }
  return lengths.size() > 1 && counted && !leading_zero ? *lengths.rbegin() : 0;
}

Name name_of(std::string_view stem, size_t count_length) {
  Name name;
  const std::string_view rest =
      for_each_number(stem, [&](auto before, auto whole, char, std::string_view fraction) {
        const std::string digits =
            fmt::format("{}.{:0>{}}0", whole, fraction, std::max<size_t>(count_length, 1));
        std::from_chars(digits.data(), digits.data() + digits.size(), name.numbers.emplace_back());
        name.pattern.append(before) += '#';
      });
  name.pattern += rest;
  return name;
}

/// A file manager adds to a name, in any language: "frame-9 (1)", "frame-9 - Kopie", "Copy of frame-9". So a
/// file is a copy if its pattern is another's with more, and that pattern is as common or has its frame.
void remove_copies(Stream& stream, std::vector<Skipped>& strays) {
  constexpr size_t kMostPatterns = 16;  // Where names are hashes, each has a pattern of its own.
  std::map<std::string, std::set<std::vector<long double>>> series;
  for (const NamedFile& file : stream) series[file.name.pattern].insert(file.name.numbers);
  std::vector<std::string> commonest;
  commonest.reserve(series.size());
  for (const auto& [pattern, frames] : series) commonest.push_back(pattern);
  std::ranges::stable_sort(commonest, std::greater(),
                           [&](const auto& pattern) { return series[pattern].size(); });
  commonest.resize(std::min(commonest.size(), kMostPatterns));

  std::erase_if(stream, [&](const NamedFile& file) {
    const auto original = std::ranges::find_if(commonest, [&, &own = file.name](const std::string& other) {
      if (other == own.pattern || !(own.pattern.starts_with(other) || own.pattern.ends_with(other)))
        return false;
      const auto& frames = series[other];
      const auto count = std::min(frames.begin()->size(), own.numbers.size());
      return frames.size() >= series[own.pattern].size() ||
             frames.contains({own.numbers.begin(), own.numbers.begin() + static_cast<std::ptrdiff_t>(count)});
    });
    if (original == commonest.end()) return false;
    strays.push_back({file.path.string(), fmt::format("it is named as a copy is, and the frames like \"{}\"",
                                                      boost::replace_all_copy(*original, "#", "N"))});
    return true;
  });
}

/// Which of the numbers differ between names of one pattern; the last, if none does.
template <class Names>
std::vector<size_t> varying_numbers(const Names& names, auto name_of) {
  const Name& first = name_of(*names.begin());
  std::vector<size_t> varying;
  for (size_t i = 0; i < first.numbers.size(); ++i) {
    if (std::ranges::any_of(names,
                            [&](const auto& item) { return name_of(item).numbers[i] != first.numbers[i]; }))
      varying.push_back(i);
  }
  return varying.empty() ? std::vector{first.numbers.size() - 1} : varying;
}

/// Where each folder has one pattern, only what varies tells frames apart: "rgb_cam0_7" goes with "d16_007".
void keep_what_varies(Streams& streams) {
  const auto name = [](const NamedFile& file) -> const Name& { return file.name; };
  for (const Stream& stream : streams) {
    if (std::ranges::any_of(stream,
                            [&](const auto& file) { return file.name.pattern != stream[0].name.pattern; }))
      return;
  }
  std::array<std::vector<size_t>, kRoles.size()> kept;
  for (size_t role = 0; role < streams.size(); ++role) {
    if (!streams.at(role).empty()) kept.at(role) = varying_numbers(streams.at(role), name);
    // Folders that already agree may still vary in different numbers, if one of them lacks frames.
    if (role == 1 && !streams[0].empty() && !streams[1].empty() &&
        streams[0][0].name.pattern == streams[1][0].name.pattern && kept[0] != kept[1])
      return;
  }
  for (size_t role = 0; role < streams.size(); ++role) {
    for (NamedFile& file : streams.at(role)) {
      Name reduced;
      for (const size_t i : kept.at(role)) reduced.numbers.push_back(file.name.numbers[i]);
      file.name = std::move(reduced);
    }
  }
}

/// Of files with equal names, as 9.jpg and 9.png or 9 and 009, the one that is most like the rest is taken.
std::map<Name, FrameFiles> frames_by_name(Streams streams, std::vector<Skipped>& strays) {
  std::map<std::string, std::set<size_t>> roles_of_stem;
  for (size_t role = 0; role < streams.size(); ++role) {
    for (const NamedFile& file : streams.at(role)) roles_of_stem[file.stem].insert(role);
  }
  std::map<Name, FrameFiles> frames;
  for (size_t role = 0; role < streams.size(); ++role) {
    const auto form = [](const NamedFile& file) {
      return std::pair(file.path.extension(), file.stem.size());
    };
    std::map<std::pair<Path, size_t>, int> forms;
    for (const NamedFile& file : streams.at(role)) ++forms[form(file)];
    std::multimap<std::tuple<bool, size_t, int>, const NamedFile*, std::greater<>> ranked;
    for (const NamedFile& file : streams.at(role))
      ranked.insert({{is_image_name(file.path), roles_of_stem[file.stem].size(), forms[form(file)]}, &file});
    for (const auto& [rank, file] : ranked) {
      Path& taken = frames[file->name].*kFields.at(role);
      if (taken.empty()) {
        taken = file->path;
      } else {
        strays.push_back({file->path.string(), "it names the same frame as " + taken.filename().string()});
      }
    }
  }
  return frames;
}

/// Each stream may have its own stamps. Gives the colour images the nearest depth and pose that have none.
void join_by_time(std::vector<FrameFiles>& frames, const Clock& clock) {
  for (const auto field : {&FrameFiles::depth, &FrameFiles::pose}) {
    std::map<double, FrameFiles*> lacking;
    std::map<double, FrameFiles*> spare;
    for (FrameFiles& frame : frames) {
      if (frame.color.empty() != (frame.*field).empty())
        (frame.color.empty() ? spare : lacking)[frame.time] = &frame;
    }
    for (const auto& [time, frame] : lacking) {
      const auto* nearest = clock.nearest(spare, time);
      if (nearest != nullptr && clock.nearest(lacking, nearest->first)->second == frame)
        std::swap(frame->*field, nearest->second->*field);
    }
  }
  std::erase_if(frames, [](const FrameFiles& frame) {
    return std::ranges::all_of(kFields, [&](const auto field) { return (frame.*field).empty(); });
  });
}

std::vector<FrameFiles> in_order(const std::map<Name, FrameFiles>& named) {
  if (named.empty()) return {};
  const auto name = [](const auto& entry) -> const Name& { return entry.first; };
  const bool alike = std::ranges::all_of(named, [&](const auto& entry) {
    return entry.first.numbers.size() == named.begin()->first.numbers.size();
  });
  const std::vector<size_t> varying = alike ? varying_numbers(named, name) : std::vector<size_t>{};
  std::vector<FrameFiles> frames;
  std::set<long double> stamps;
  for (const auto& [key, files] : named) {
    const long double stamp = alike ? key.numbers[varying.back()] : 0;
    frames.push_back(files);
    frames.back().time = static_cast<double>(stamp);
    stamps.insert(stamp);
  }
  // One number orders the frames whatever their prefixes are, unless it repeats. The last of several has to
  // rise.
  if (stamps.size() < frames.size() ||
      (varying.size() > 1 && !std::ranges::is_sorted(frames, {}, &FrameFiles::time))) {
    for (int position = 0; FrameFiles & frame : frames) frame.time = position++;
    return frames;
  }
  std::ranges::stable_sort(frames, {}, &FrameFiles::time);

  std::vector<double> color_stamps;
  bool counted = true;  // Whole numbers that the streams share count frames, and are no clock.
  bool shared = false;
  for (const FrameFiles& frame : frames) {
    if (!frame.color.empty()) color_stamps.push_back(frame.time);
    counted &= frame.time == std::floor(frame.time);
    shared |= !frame.color.empty() && !(frame.depth.empty() && frame.pose.empty());
  }
  const Clock clock(color_stamps);
  for (FrameFiles& frame : frames) frame.time = clock.time_of(frame.time);
  if (clock.is_unix_time() || !counted || !shared) join_by_time(frames, clock);
  return frames;
}

FrameListing listing_of(Streams streams, bool in_folders) {
  FrameListing listing;
  const size_t count_length = length_of_counts(streams);
  for (Stream& stream : streams) {
    for (NamedFile& file : stream) file.name = name_of(file.stem, count_length);
    std::erase_if(stream, [&](const NamedFile& file) {
      if (file.name.numbers.empty()) listing.strays.push_back({file.path.string(), "its name has no number"});
      return file.name.numbers.empty();
    });
    remove_copies(stream, listing.strays);
  }
  if (in_folders) keep_what_varies(streams);
  listing.frames = in_order(frames_by_name(std::move(streams), listing.strays));
  return listing;
}

bool has_role(const std::string& stem) {
  return std::ranges::any_of(kRoles, [&](const char* role) { return boost::contains(stem, role); });
}

}  // namespace

bool is_frame_file(const Path& file) {
  const std::string stem = lower_case(file.stem());
  return boost::contains(stem, "frame-") && stem.find_first_of(kDigits) != std::string::npos &&
         has_role(stem);
}

FrameListing frames_among(const std::vector<Path>& entries) {
  Streams streams;
  std::vector<Skipped> misnamed;
  for (const Path& entry : entries) {
    const std::string stem = lower_case(entry.stem());
    if (!is_frame_file(entry)) {
      if (has_role(stem) || (is_image_name(entry) && stem.starts_with("frame")))
        misnamed.push_back({entry.string(), "it is not named frame-N.color, frame-N.depth or frame-N.pose"});
      continue;
    }
    const auto* role =
        std::ranges::max_element(kRoles, {}, [&](const char* word) { return stem.rfind(word) + 1; });
    streams.at(role - kRoles.begin()).push_back({entry, boost::erase_last_copy(stem, *role)});
  }
  FrameListing listing = listing_of(std::move(streams), false);
  std::ranges::move(misnamed, std::back_inserter(listing.strays));
  return listing;
}

FrameListing frames_across(const std::vector<Path>& colors, const std::vector<Path>& depths,
                           const std::vector<Path>& poses) {
  Streams streams;
  for (size_t role = 0; const std::vector<Path>* files : {&colors, &depths, &poses}) {
    for (const Path& file : *files) {
      std::string stem = lower_case(file.stem());
      for (const char* word : {"color", "colour", "rgb", "depth", "pose"}) boost::erase_all(stem, word);
      streams.at(role).push_back({file, stem});
    }
    ++role;
  }
  return listing_of(std::move(streams), true);
}

}  // namespace posegrad::data
