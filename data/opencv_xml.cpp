#include "data/opencv_xml.h"

#include <boost/property_tree/xml_parser.hpp>

#include <sstream>

#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

namespace xml = boost::property_tree;

/// An element holds either elements, or words with white space between.
Json json_of(const xml::ptree& element) {
  Json json;
  for (const auto& [name, child] : element) {
    if (name != "<xmlattr>") json[name] = json_of(child);
  }
  if (!json.is_null()) return json;
  std::istringstream words(element.data());
  for (std::string word; words >> word;) {
    const std::optional<double> number = to_number(word);
    json.push_back(number ? Json(*number) : Json(word));
  }
  return json.size() == 1 ? json[0] : json;
}

}  // namespace

Json read_opencv_xml(const Path& file) {
  std::istringstream text(read_text(file));
  try {
    xml::ptree document;
    read_xml(text, document, xml::xml_parser::no_comments);
    return json_of(document.get_child("opencv_storage"));
  } catch (const xml::ptree_error& error) {
    fail("cannot read {}: it is truncated, or is not OpenCV's XML ({:.160})", file.string(), error.what());
  }
}

}  // namespace posegrad::data
