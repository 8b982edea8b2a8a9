#include <set>

#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/report/charts.h"
#include "experiments/report/html.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

/// Decodes each image once, and moves the frames of those that fail to `skipped`. Returns one frame for each
/// image.
std::vector<data::Frame> readable_images(data::Dataset& dataset) {
  std::set<Path> seen;
  std::vector<data::Frame> images = dataset.frames;
  std::erase_if(images, [&](const data::Frame& frame) { return !seen.insert(frame.image).second; });
  std::vector<std::string> problems(images.size());
  for_each_job(images.size(), [&](size_t i) {
    try {
      images[i].load();
      if (images[i].load_depth) images[i].load_depth();
    } catch (const Error& error) {
      problems[i] = error.what();
    }
  });
  for (size_t i = 0; i < images.size(); ++i) {
    if (problems[i].empty()) continue;
    dataset.skipped.push_back({images[i].image.string(), problems[i]});
    seen.erase(images[i].image);
  }
  for (auto* frames : {&images, &dataset.frames})
    std::erase_if(*frames, [&](const data::Frame& frame) { return !seen.contains(frame.image); });
  return images;
}

std::string contact_sheet(const std::vector<data::Frame>& images) {
  constexpr int kWidth = 160;
  std::vector<std::string> figures(std::min<size_t>(images.size(), 48));
  for_each_job(figures.size(), [&](size_t i) {
    const data::Frame& frame = images[i * images.size() / figures.size()];
    const data::Image image = frame.load();
    const std::string name = frame.image.filename();
    figures[i] = figure(picture(resample(image, image.whole(), kWidth,
                                         std::clamp(kWidth * image.height / image.width, 1, 4 * kWidth)),
                                name),
                        name);
  });
  return grid(fmt::format("{}", fmt::join(figures, "")), "pictures");
}

std::string viewpoint_charts(const std::vector<data::Frame>& frames) {
  std::string charts;
  for (const auto& [across, up] : {std::pair(0, 1), {0, 2}, {1, 2}}) {
    Points points;
    for (size_t i = 0; i < frames.size(); i += frames.size() / 2000 + 1) {
      const geometry::Vector3d centre = geometry::centre_of(frames[i].camera_from_world);
      points.push_back({centre[across], centre[up]});
    }
    charts += draw(Chart{fmt::format("Camera centres: {} (m)", "xyz"[up]),
                         Chart::Scale::linear,
                         {{"cameras", {points}}},
                         fmt::format("{} (m)", "xyz"[across]),
                         true});
  }
  return grid(charts);
}

}  // namespace

Answer CheckDataCommand::operator()() const {
  data::Dataset dataset =
      data::read_dataset(folder, {.object = object, .skip_missing = true, .inspecting = true});
  data::prepare_outputs({{out, data::Output::page}}, {folder});
  const std::vector<data::Frame> images = readable_images(dataset);
  Answer answer{{{"layout", dataset.layout},
                 {"frames", images.size()},
                 {"labels", dataset.labelled ? dataset.frames.size() : 0},
                 {"objects", dataset.objects},
                 {"skipped", Json::array()},
                 {"report", out}},
                fmt::format("{}: {} usable frames with {} poses", dataset.layout, images.size(),
                            dataset.labelled ? dataset.frames.size() : 0),
                images.empty() ? Answer::untrustworthy : Answer::success};
  if (!dataset.objects.empty())
    answer.text += fmt::format(", of objects {}", fmt::join(dataset.objects, ", "));
  std::string body = paragraph(answer.text) + heading("Frames") + contact_sheet(images);
  if (dataset.labelled && !images.empty()) body += heading("Viewpoints") + viewpoint_charts(dataset.frames);

  std::vector<std::vector<std::string>> rows{{"File", "Reason"}};
  std::set<std::string> named;
  for (const auto& [file, reason] : dataset.skipped) {
    if (!named.insert(file + reason).second) continue;
    answer.json["skipped"].push_back({{"file", file}, {"reason", reason}});
    if (named.size() <= 1000) rows.push_back({file, reason});
    if (named.size() <= 10) answer.text += fmt::format("\nskipped {}: {}", file, reason);
  }
  if (!named.empty()) body += heading(fmt::format("Skipped: {}", named.size())) + table(rows);
  write_page(out, folder.string(), body);
  answer.text +=
      fmt::format("\n{} skipped. The contact sheet and the viewpoints are in {}", named.size(), out.string());
  return answer;
}

}  // namespace posegrad::experiments
