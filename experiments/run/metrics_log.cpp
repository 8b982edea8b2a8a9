// An event file is a row of TFRecords, each holding an Event of TensorFlow's event.proto.

#include "experiments/run/metrics_log.h"

#include <boost/crc.hpp>
#include <protozero/pbf_writer.hpp>

#include <chrono>

namespace posegrad::experiments {
namespace {

enum EventField : std::uint8_t {
  wall_time = 1,
  event_step = 2,
  file_version = 3,
  event_summary = 5,
  session_log = 7
};

std::string bytes_for(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

/// The bytes, and their masked CRC-32C.
std::string checked(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + bytes_for(std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event_record(int64_t step, const std::function<void(protozero::pbf_writer&)>& fill_in) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(wall_time, seconds_since_1970());
  event.add_int64(event_step, step);
  fill_in(event);
  return checked(bytes_for(std::uint64_t{bytes.size()})) + checked(bytes);
}

}  // namespace

MetricsLog::MetricsLog(const RunFolder& folder, int64_t last_step)
    : rows_(folder.metrics(), last_step),
      events_(folder.path / fmt::format("events.out.tfevents.{:.6f}", seconds_since_1970())) {
  // A session's start makes TensorBoard forget what earlier files hold from that step on.
  write_file(events_, event_record(0, [](protozero::pbf_writer& event) {
                        event.add_string(file_version, "brain.Event:2");
                      }) + event_record(last_step + 1, [](protozero::pbf_writer& event) {
                        protozero::pbf_writer(event, session_log).add_enum(1, 1);
                      }));
}

void MetricsLog::append(const Json& row) const {
  rows_.append(row);
  append_to_file(events_, event_record(row["step"], [numbers = row.flatten()](protozero::pbf_writer& event) {
                   protozero::pbf_writer summary(event, event_summary);
                   for (const auto& [path, number] : numbers.items()) {
                     if (!number.is_number() || path == "/step") continue;
                     protozero::pbf_writer value(summary, 1);
                     value.add_string(1, path.substr(1));
                     value.add_float(2, number.get<float>());
                   }
                 }));
}

}  // namespace posegrad::experiments
