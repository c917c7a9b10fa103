#include <gmock/gmock.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using namespace literals;

// Khronos's loader cuts this list short in place, so children get it as it was before any OpenCL call.
const std::string drivers_at_start(environment("OCL_ICD_FILENAMES"));

class disk_cache : public ::testing::Test {
 protected:
  // Runs a new kernel object, and tells whether it had to compile.
  [[nodiscard]] static bool compiles(const std::filesystem::path& cache,
                                     const opencl::device& target = opencl_target()) {
    const opencl::kernel<scaled> scale(opencl_queue(), {.target = target, .cache_folder = cache});
    const cl::Buffer buffer = upload<float>({1, 2, 3});
    scale("x"_a = opencl::view<float>(buffer, {3}), "y"_a = opencl::view<float>(buffer, {3}));
    EXPECT_THAT(download(buffer), ::testing::ElementsAre(2, 4, 6));
    EXPECT_EQ(scale.counts().builds + scale.counts().cache_hits, 1);
    return scale.counts().builds == 1;
  }

  [[nodiscard]] std::vector<std::filesystem::path> entries() const {
    return {std::filesystem::directory_iterator(folder), {}};
  }

  temporary_folder parent;
  std::filesystem::path folder = parent.path / "made" / "on demand";
};

TEST_F(disk_cache, spares_the_second_build_of_the_same_source_only) {
  EXPECT_TRUE(compiles(folder));
  EXPECT_FALSE(compiles(folder));
  EXPECT_TRUE(compiles(folder, gpu_like(8)));
  EXPECT_EQ(entries().size(), 2U);
}

TEST_F(disk_cache, rebuilds_a_damaged_entry) {
  ASSERT_TRUE(compiles(folder));
  const std::filesystem::path entry = entries().at(0);
  const auto flip = [&](std::uintmax_t place) {
    std::fstream file(entry, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(static_cast<std::streamoff>(place)).get();
    file.seekp(static_cast<std::streamoff>(place)).put(static_cast<char>(byte ^ 1));
  };
  for (int damage = 0; damage < 4; ++damage) {
    if (damage < 2) resize_file(entry, damage * file_size(entry) / 2);
    if (damage >= 2) flip(damage == 2 ? 5 : file_size(entry) - 100);
    EXPECT_TRUE(compiles(folder)) << damage;
    EXPECT_FALSE(compiles(folder)) << damage;
  }
  EXPECT_EQ(entries().size(), 1U);
}

// Permissions would not stop root.
TEST_F(disk_cache, works_where_nothing_can_be_written) {
  std::ofstream(parent.path / "file") << "not a folder";
  EXPECT_TRUE(compiles(parent.path / "file" / "cache"));

  ASSERT_TRUE(compiles(folder));
  const std::filesystem::path entry = entries().at(0);
  std::filesystem::remove(entry);
  create_directory(entry);
  EXPECT_TRUE(compiles(folder));
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(disk_cache, serves_processes_that_start_together_and_exit_with_a_global_kernel) {
  const std::string drivers = drivers_at_start.empty() ? "" : "OCL_ICD_FILENAMES='" + drivers_at_start + "' ";
  const std::string command = drivers + "'" LAMINA_GLOBAL_KERNEL "' '" + folder.string() + "'";
  const auto run_together = [&](std::size_t count) {
    std::vector<std::FILE*> processes(count);
    for (std::FILE*& process : processes) process = popen(command.c_str(), "r");
    std::string builds;
    for (std::FILE* process : processes) {
      builds += static_cast<char>(std::fgetc(process));
      EXPECT_EQ(pclose(process), 0);
    }
    return builds;
  };
  EXPECT_THAT(run_together(8), ::testing::HasSubstr("1"));
  EXPECT_EQ(run_together(1), "0");
  EXPECT_EQ(entries().size(), 1U);
}

}  // namespace
}  // namespace lamina::testing
