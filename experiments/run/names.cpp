// The JSON library takes neither stray bytes nor lone surrogates. So on its way through, a stray byte is a
// NUL, which no file's name holds, and two hexadecimal digits: \u0000XX stands in for \udcXX.

#include "experiments/run/names.h"

#include <boost/algorithm/string.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/format.h>

#include <charconv>

namespace posegrad::experiments {
namespace {

constexpr std::string_view kStandIn = "\\u0000", kSurrogate = "\\udc";

std::string with_stand_ins(const std::string& bytes) {
  std::string text;
  for (auto next = bytes.begin(); next != bytes.end();) {
    const auto first = next;
    const auto letter = boost::locale::utf::utf_traits<char>::decode(next, bytes.end());
    if (letter != 0 && boost::locale::utf::is_valid_codepoint(letter)) {
      text.append(first, next);
    } else {
      text += fmt::format("{}{:02x}", '\0', static_cast<std::uint8_t>(*first));
      next = first + 1;
    }
  }
  return text;
}

std::string with_stray_bytes(std::string text) {
  for (size_t i = 0; (i = text.find('\0', i)) != std::string::npos && i + 2 < text.size(); ++i) {
    std::uint8_t byte = 0;
    std::from_chars(&text[i + 1], &text[i + 3], byte, 16);
    text.replace(i, 3, 1, static_cast<char>(byte));
  }
  return text;
}

/// Keys too.
data::Json with_strings_changed(const data::Json& json, const auto& change) {
  if (json.is_string()) return change(json.get<std::string>());
  if (!json.is_structured()) return json;
  data::Json changed(json.type());
  for (const auto& [key, part] : json.items()) {
    (json.is_array() ? changed.emplace_back() : changed[change(key)]) = with_strings_changed(part, change);
  }
  return changed;
}

/// Replaces the start of an escape. It passes over escaped backslashes, and over whole surrogate pairs.
std::string with_escapes_replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t i = 0; (i = text.find('\\', i)) != std::string::npos;) {
    if (text.compare(i, from.size(), from) == 0) text.replace(i, from.size(), to);
    const std::string start = boost::to_lower_copy(text.substr(i, 4));
    i += start >= "\\ud8" && start <= "\\udb" ? 12 : 2;
  }
  return text;
}

}  // namespace

std::string to_text(const data::Json& json, int indent) {
  try {
    return json.dump(indent);
  } catch (const data::Json::type_error&) {  // Not UTF-8.
    return with_escapes_replaced(with_strings_changed(json, with_stand_ins).dump(indent), kStandIn,
                                 kSurrogate);
  }
}

data::Json from_text(std::string_view text) {
  data::Json json = data::Json::parse(with_escapes_replaced(std::string(text), kSurrogate, kStandIn), nullptr,
                                      false, /*ignore_comments=*/true);
  if (text.find(kSurrogate) != std::string::npos) json = with_strings_changed(json, with_stray_bytes);
  return json;
}

std::string shell_word(const Path& name) {
  const std::string word = name.native().starts_with('-') ? "./" + name.native() : name.native();
  const auto is_plain = boost::is_alnum(std::locale::classic()) || boost::is_any_of("/._-+");
  return boost::all(word, is_plain) ? word : "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

}  // namespace posegrad::experiments
