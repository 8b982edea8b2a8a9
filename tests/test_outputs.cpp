#include <sys/wait.h>
#include <unistd.h>

#include "data/image.h"
#include "data/outputs.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::data {

using std::filesystem::perms;
using testing::new_folder;
using testing::put;

TEST_SUITE("data") {
  TEST_CASE("an output replaces only an empty file or one of its kind") {
    const Path file = new_folder() / "out";
    const std::vector<std::pair<Output, std::string>> samples{
        {Output::picture, encode_png({4, 3})},
        {Output::cloud, "ply\nformat ascii 1.0\nelement vertex 1\nelement face 0\nend_header\n"},
        {Output::trajectory, "# mine\n1.5 0 0 0 0 0 0 1\n"},
        {Output::page, "<!DOCTYPE html>"},
        {Output::bop_results, "scene_id,im_id,obj_id,score,R,t,time\n"},
        {Output::bop_results, "1,2,3,1,1 0 0 0 1 0 0 0 1,1 2 3,-1\n"},
        {Output::onnx, "\x08\x07\x12\x08posegrad"},
        {Output::array, "\x93NUMPY"},
        {Output::model, testing::packed(std::int64_t{2}) + "{}"}};
    for (const auto& wanted : samples) {
      const auto prepare = [&](std::string_view bytes) {
        prepare_outputs({{put(file, bytes), wanted.first}}, {});
      };
      CHECK_NOTHROW(prepare(""));
      for (const auto& other : samples) {
        if (other.first == wanted.first) CHECK_NOTHROW(prepare(other.second));
        if (other.first != wanted.first) CHECK_ERROR(prepare(other.second), "exists and is not");
      }
      for (const std::string& other :
           {std::string("notes"), std::string("1 0 0 0\n0 1 0 0\n"), encode_depth({4, 3}),
            std::string("ply\nelement vertex 3\nelement face 1\nend_header\n")})
        CHECK_ERROR(prepare(other), "exists and is not");
    }
  }

  TEST_CASE("an output is never an input, a frame of its series or a file of its folder") {
    const Path folder = new_folder();
    const Path elsewhere = new_folder();
    const Path frame = put(folder / "frame-9.color.png", encode_png({4, 3}));
    const auto picture = [&](const Path& file) {
      prepare_outputs({{file, Output::picture}}, {"", "1,2,3,4", frame});
    };
    create_symlink(frame, elsewhere / "soft.png");
    create_hard_link(frame, elsewhere / "hard.png");
    for (const Path& file :
         {frame, elsewhere / "soft.png", elsewhere / "hard.png", folder / "new/../frame-9.color.png"})
      CHECK_ERROR(picture(file), "is an input");
    CHECK_ERROR(picture(put(folder / "frame-10.color.png", encode_png({4, 3}))), "one series");
    CHECK_NOTHROW(picture(put(folder / "matches-9.png", encode_png({4, 3}))));

    const auto trajectory = [&](const std::string& text) {
      prepare_outputs({{put(folder / "below" / "poses.txt", text), Output::trajectory}}, {folder});
    };
    CHECK_ERROR(trajectory("1 0 0 0 0 0 0 1\n"), "a file of the input");
    CHECK_NOTHROW(trajectory(std::string(kTrajectoryHeader) + "1 0 0 0 0 0 0 1\n"));
    CHECK_ERROR(prepare_outputs({{folder / "a", Output::picture}, {folder / "." / "a", Output::cloud}}, {}),
                "two outputs");
    CHECK_ERROR(picture(folder), "is a folder");
    CHECK_ERROR(picture(frame / "a.png"), "cannot write");
  }

  TEST_CASE("a read-only file stays, and a replaced one keeps its mode") {
    const Path file = put(new_folder() / "a.png", "");
    permissions(file, perms::owner_read);
    CHECK_ERROR(prepare_outputs({{file, Output::picture}}, {}), "read-only");
    CHECK_ERROR(write_file(file, "new"), "read-only");
    permissions(file, perms::owner_all);
    const Path bystander = put(file.string() + ".partial", "mine");
    write_file(file, "new");
    CHECK(status(file).permissions() == perms::owner_all);
    CHECK(read_file(bystander) == "mine");
  }

  TEST_CASE("writing goes through symbolic links and into pipes") {
    const Path folder = new_folder();
    create_symlink("second", folder / "first");
    create_symlink("file", folder / "second");
    for (const char* text : {"new", "again"}) {
      write_file(folder / "first", text);
      CHECK(read_file(folder / "file") == text);
    }
    create_symlink("loop", folder / "loop");
    CHECK_ERROR(write_file(folder / "loop", "x"), "loop");

    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    const Path inlet = fmt::format("/dev/fd/{}", ends[1]);
    prepare_outputs({{inlet, Output::page}}, {});
    write_file(inlet, "through");
    close(ends[1]);
    CHECK(read_file(fmt::format("/dev/fd/{}", ends[0])) == "through");
    close(ends[0]);
  }

  TEST_CASE("standard output is appended to, and its failure is the command's") {
    const Path log = put(new_folder() / "log", "earlier\n");
    const auto shell = [&](const std::string& limit, const std::string& arguments) {
      const int status = std::system(fmt::format("trap '' XFSZ; {} '{}' {} >>'{}' 2>/dev/null", limit,
                                                 POSEGRAD_PROGRAM, arguments, log.string())
                                         .c_str());
      return WEXITSTATUS(status);
    };
    CHECK(shell("", fmt::format("check-data '{}' --out /dev/fd/1", testing::small_set().string())) == 0);
    CHECK(read_file(log).starts_with("earlier\n<!doctype html>"));
    testing::check_holds(read_file(log), "</html>\nBOP: 50 usable");
    CHECK(shell("ulimit -f 1;", "--help") == 2);
  }
}

}  // namespace posegrad::data
