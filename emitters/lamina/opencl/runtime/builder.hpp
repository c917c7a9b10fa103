#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/runtime/api.hpp>
#include <lamina/opencl/runtime/disk_cache.hpp>
#include <lamina/opencl/target/launch.hpp>

namespace lamina::opencl {

// What a kernel object has done so far.
struct statistics {
  // Programs compiled from source.
  std::int64_t builds = 0;
  // Programs loaded from the disk cache.
  std::int64_t cache_hits = 0;
  // The layer's OpenCL kernels enqueued.
  std::int64_t launches = 0;
  // Scratch buffers created.
  std::int64_t allocations = 0;
};

namespace detail {

// Turns source into programs for one device, through the disk cache if there is one.
class builder {
 public:
  builder(cl_context context, cl_device_id device_id, std::string cache_folder)
      : context_(context), device_id_(device_id), cache_folder_(std::move(cache_folder)) {}

  // Empty only if the source needs its PTX retargeted, and the driver refuses that.
  LAMINA_COLD status_or<owned_program> build(const char* subject, const program_source& source,
                                             statistics& counts) const {
    if (cache_folder_.empty()) return compile(subject, source, counts);
    const disk_cache_entry entry(cache_folder_, cache_key(source));
    if (owned_program cached = load(entry.read(), source.build_options)) {
      ++counts.cache_hits;
      return cached;
    }
    status_or<owned_program> program = compile(subject, source, counts);
    if (program.ok() && *program != nullptr) entry.write(binary_of(program->get()));
    return program;
  }

 private:
  LAMINA_COLD status_or<owned_program> compile(const char* subject, const program_source& source,
                                               statistics& counts) const {
    const char* text = source.text.c_str();
    cl_int answer = CL_SUCCESS;
    owned_program program(clCreateProgramWithSource(context_, 1, &text, nullptr, &answer));
    LAMINA_TRY(check_status(subject, "clCreateProgramWithSource", answer));
    answer = finish_building(program.get(), source.build_options);
    ++counts.builds;
    if (source.retarget_ptx != nullptr) {
      if (answer != CL_SUCCESS) return owned_program();
      return load(source.retarget_ptx(binary_of(program.get())), source.build_options);
    }
    if (answer == CL_SUCCESS) return program;
    const std::string log = query_text([&](std::size_t size, void* destination, std::size_t* needed) {
      return clGetProgramBuildInfo(program.get(), device_id_, CL_PROGRAM_BUILD_LOG, size, destination,
                                   needed);
    });
    return lamina::detail::failure(
        format("{}: clBuildProgram {} on {}\n--- options\n{}\n--- log\n{}\n--- source\n{}", subject,
               describe_status(answer), device_text(device_id_, CL_DEVICE_NAME), source.build_options, log,
               source.text));
  }

  // Some drivers count their warnings on the user's standard error.
  cl_int finish_building(cl_program program, const std::string& options) const {
    return clBuildProgram(program, 1, &device_id_, format("-w {}", options).c_str(), nullptr, nullptr);
  }

  // Empty if the driver refuses the binary.
  [[nodiscard]] LAMINA_COLD owned_program load(const std::string& binary, const std::string& options) const {
    if (binary.empty()) return {};
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.c_str());
    owned_program program(
        clCreateProgramWithBinary(context_, 1, &device_id_, &size, &bytes, nullptr, nullptr));
    if (!program || finish_building(program.get(), options) != CL_SUCCESS) {
      return {};
    }
    return program;
  }

  // A program has a place for a binary for every device of its context.
  LAMINA_COLD std::string binary_of(cl_program program) const {
    const std::size_t count = query<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
    std::vector<cl_device_id> device_ids(count);
    std::vector<std::size_t> sizes(count);
    std::vector<char*> destinations(count);
    std::vector<std::string> binaries(count);
    const auto fill = [&](cl_program_info name, auto& values) {
      return clGetProgramInfo(program, name, count * sizeof(void*), static_cast<void*>(values.data()),
                              nullptr) == CL_SUCCESS;
    };
    if (!fill(CL_PROGRAM_DEVICES, device_ids) || !fill(CL_PROGRAM_BINARY_SIZES, sizes)) return {};
    for (std::size_t each = 0; each < count; ++each) {
      binaries[each].resize(sizes[each]);
      destinations[each] = binaries[each].data();
    }
    const auto ours =
        static_cast<std::size_t>(std::ranges::find(device_ids, device_id_) - device_ids.begin());
    return ours < count && fill(CL_PROGRAM_BINARIES, destinations) ? binaries[ours] : std::string();
  }

  [[nodiscard]] LAMINA_COLD std::string cache_key(const program_source& source) const {
    std::string key;
    for (const cl_device_info name :
         {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
      append_item(key, "\n", device_text(device_id_, name));
    }
    return format("{}\n{}\n{}\n{}", key, source.build_options, source.retarget_ptx != nullptr, source.text);
  }

  cl_context context_;
  cl_device_id device_id_;
  std::string cache_folder_;
};

}  // namespace detail
}  // namespace lamina::opencl
