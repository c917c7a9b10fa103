// A folder with entries of version 1. They hold a driver's binary, so they are written here, not stored.

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

#include <lamina/opencl.hpp>

#include "device_memory.hpp"

namespace releases {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

// All have one name and one signature, so that each one's binary would run in another's place.
template <int Factor>
constexpr auto times = [] {
  lm::index<"i"> i;
  return lm::layer("times", lm::tensor<"y", float, 1>{}(i) = lm::tensor<"x", float, 1>{}(i)*Factor);
}();

template <int Factor>
lm::opencl::kernel<times<Factor>> run_through(const std::filesystem::path& folder) {
  lm::opencl::kernel<times<Factor>> layer(
      queue(), {.target = lm::opencl::devices::portable(), .cache_folder = folder});
  const cl::Buffer buffer = upload({1, 2});
  layer("x"_a = lm::opencl::view<float>(buffer, {2}), "y"_a = lm::opencl::view<float>(buffer, {2}));
  EXPECT_EQ(download(buffer), (std::vector<float>{Factor, 2 * Factor}));
  return layer;
}

std::string fnv1a(const std::string& bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return (std::ostringstream() << std::hex << std::setw(16) << std::setfill('0') << hash).str();
}

std::string entry_of_version_1(const std::string& source) {
  const cl::Device device = queue().getInfo<CL_QUEUE_DEVICE>();
  const cl::Program program(queue().getInfo<CL_QUEUE_CONTEXT>(), source);
  EXPECT_EQ(program.build(), CL_SUCCESS);
  const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
  // The last three lines are the build options, whether PTX is retargeted, and the source.
  const std::string key = device.getInfo<CL_DEVICE_VENDOR>() + '\n' + device.getInfo<CL_DEVICE_NAME>() +
                          '\n' + device.getInfo<CL_DEVICE_VERSION>() + '\n' +
                          device.getInfo<CL_DRIVER_VERSION>() + "\n\n0\n" + source;
  const std::string entry = "lamina opencl cache 1\n" + std::to_string(key.size()) + '\n' + key +
                            std::string(binary.begin(), binary.end());
  return entry + fnv1a(entry);
}

TEST(disk_cache, passes_over_an_old_entry_of_another_program) {
  const std::filesystem::path folder =
      testing::TempDir() + "lamina_release_cache_" + std::to_string(getpid());
  const std::string decoy = entry_of_version_1(run_through<5>(folder).sources().at(0));
  run_through<7>(folder);
  EXPECT_EQ(run_through<7>(folder).counts().cache_hits, 1);
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.is_regular_file()) std::ofstream(file.path(), std::ios::binary) << decoy;
  }
  EXPECT_EQ(run_through<7>(folder).counts().builds, 1);
  // This one may be found or not.
  run_through<5>(folder);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace releases
