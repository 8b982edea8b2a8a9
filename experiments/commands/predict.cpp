#include "experiments/commands/commands.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {

Answer PredictCommand::operator()(const Compute& compute) const {
  constexpr size_t kImagesInMemory = 256;
  const std::unique_ptr<PoseModel> model = PoseModel::load(run, compute);
  const data::Framing& framing = model->card().framing;
  Answer answer{{{"poses", Json::array()}}, ""};
  for (size_t first = 0; first < images.size(); first += kImagesInMemory) {
    std::vector<data::View> views(std::min(kImagesInMemory, images.size() - first));
    for_each_job(views.size(), [&](size_t i) {
      const data::Image image = data::load_image(images[first + i]);
      views[i].image = framing(image);
      if (framing.fits(image)) return;
      fmt::print(stderr, "{} is {} x {} and the training images {} x {}, so only its middle is used\n",
                 images[first + i].string(), image.width, image.height, framing.width, framing.height);
    });
    for (size_t i = first; const auto& [pose, status] : model->estimate(views)) {
      const Json row{{"image", images[i]}, {"status", status}, {"T_camera_from_world", pose}};
      answer.json["poses"].push_back(row);
      answer.text += fmt::format("{}{}: {}; T_camera_from_world, in metres:", i == 0 ? "" : "\n",
                                 images[i].string(), row["status"].get<std::string>());
      answer.text += describe_matrix(pose.matrix());
      if (status != Status::ok) answer.code = Answer::untrustworthy;
      ++i;
    }
  }
  return answer;
}

}  // namespace posegrad::experiments
