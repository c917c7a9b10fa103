// lamina-emit: prints or exports the OpenCL C of a stock layer.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/runtime/disk_cache.hpp>
#include <lamina/opencl/source.hpp>
#if defined(LAMINA_EMIT_QUERIES_DEVICES)
#include <lamina/opencl/runtime/describe.hpp>
#endif

#include "catalogue.hpp"

namespace emit {
namespace {

namespace opencl = lamina::opencl;
using opencl::detail::append_item;
using opencl::detail::format;

struct request {
  std::string layer;
  std::string device = "portable";
  std::string type;
  std::string shape;
  std::string activation = "identity";
  std::string rounding;
  std::string export_prefix;
};

std::vector<opencl::device> described_devices() {
  namespace devices = opencl::devices;
  return {devices::portable(), devices::h100(), devices::intel(),
          devices::amd(),      devices::mali(), devices::adreno()};
}

std::vector<opencl::device> installed_devices() {
  std::vector<opencl::device> found;
#if defined(LAMINA_EMIT_QUERIES_DEVICES)
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) found.push_back(opencl::describe(device()));
  }
#endif
  return found;
}

// -1 unless all of the text is a count.
std::int64_t count_in(std::string_view text) {
  std::int64_t count = -1;
  return std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data() + text.size()
             ? count
             : -1;
}

opencl::device device_called(const std::string& name) {
  for (const opencl::device& each : described_devices()) {
    if (each.name == name) return each;
  }
  if (const std::int64_t number = count_in(name); number >= 0) {
    const std::vector<opencl::device> installed = installed_devices();
    if (number < std::ssize(installed)) return installed[static_cast<std::size_t>(number)];
  }
  throw std::runtime_error(format("there is no device \"{}\"; see --devices", name));
}

// The different values of one field among the entries of a layer, or of all layers.
std::string choices(std::string_view entry::* field, std::string_view layer = "") {
  std::vector<std::string_view> seen;
  std::string list;
  for (const entry& each : catalogue()) {
    if ((!layer.empty() && each.layer != layer) || std::ranges::count(seen, each.*field) > 0) continue;
    seen.push_back(each.*field);
    append_item(list, ", ", each.*field);
  }
  return list;
}

std::string shape_pattern(const entry& layer) {
  std::string pattern;
  for (const char* index : layer.indices) append_item(pattern, " x ", index);
  return pattern;
}

const entry& entry_for(const request& wanted) {
  const std::string types = choices(&entry::type, wanted.layer);
  if (types.empty())
    throw std::runtime_error(
        format("there is no layer \"{}\"; there are {}", wanted.layer, choices(&entry::layer)));
  bool has_type = false, has_activation = false;
  for (const entry& each : catalogue()) {
    if (each.layer != wanted.layer || (!wanted.type.empty() && each.type != wanted.type)) continue;
    has_type = true;
    if (each.activation != wanted.activation) continue;
    has_activation = true;
    if (each.rounding == wanted.rounding) return each;
  }
  if (has_activation)
    throw std::runtime_error(
        "--requantize is for quantized_dense and quantized_conv2d, with identity or relu");
  if (!has_type)
    throw std::runtime_error(format("{} has no type \"{}\"; it has {}", wanted.layer, wanted.type, types));
  throw std::runtime_error(
      format("this build has the activations {}; scripts/emit builds any other of the library's, which "
             "\"{}\" may not be",
             choices(&entry::activation), wanted.activation));
}

std::vector<opencl::setting> sizes_for(const entry& layer, std::string_view shape) {
  const auto refuse = [&] {
    return std::runtime_error(format("the shape of {} is {}, each at least 1, like {}", layer.layer,
                                     shape_pattern(layer), layer.usual_shape));
  };
  if (std::ranges::count(shape, 'x') + 1 != std::ssize(layer.indices)) throw refuse();
  std::vector<opencl::setting> sizes;
  for (const char* index : layer.indices) {
    const std::string_view number = shape.substr(0, shape.find('x'));
    if (count_in(number) < 1) throw refuse();
    sizes.emplace_back(index, count_in(number));
    shape.remove_prefix(std::min(number.size() + 1, shape.size()));
  }
  return sizes;
}

void list_layers() {
  std::vector<std::string_view> listed;
  for (const entry& each : catalogue()) {
    if (std::ranges::count(listed, each.layer) > 0) continue;
    listed.push_back(each.layer);
    std::cout << std::left << std::setw(22) << each.layer << std::setw(32)
              << choices(&entry::type, each.layer) << shape_pattern(each) << '\n';
  }
}

void list_devices() {
  const auto show = [](const std::string& label, const opencl::device& each) {
    std::cout << std::left << std::setw(10) << label << "groups of " << each.max_group_size << ", "
              << each.local_memory_bytes / 1024 << " KB local" << (each.fp64 ? ", double" : "")
              << (each.sub_groups != opencl::sub_group_extension::none ? ", sub-groups" : "")
              << (each.integer_dot != opencl::integer_dot_extension::none ? ", integer dot" : "")
              << (each.nvidia_architecture > 0 ? ", inline PTX" : "")
              << (label != each.name ? ": " + each.name : "") << '\n';
  };
  for (const opencl::device& each : described_devices()) show(each.name, each);
  int number = 0;
  for (const opencl::device& each : installed_devices()) show(std::to_string(number++), each);
}

void save(const std::string& path, std::string_view contents) {
  if (!opencl::detail::write_atomically(path, contents)) throw std::runtime_error("cannot write " + path);
}

void print_layer(const request& wanted) {
  const entry& layer = entry_for(wanted);
  const opencl::detail::layer_programs programs{*layer.written, *layer.planned};
  const opencl::device target = device_called(wanted.device);
  const auto sizes = sizes_for(layer, wanted.shape.empty() ? layer.usual_shape : wanted.shape);
  if (wanted.export_prefix.empty()) {
    std::cout << opencl::detail::print_example(programs, target, sizes).value().source;
    return;
  }
  const opencl::exported_layer exported = opencl::detail::export_example(programs, target, sizes).value();
  save(wanted.export_prefix + ".cl", exported.source);
  save(wanted.export_prefix + ".json", exported.json);
}

}  // namespace
}  // namespace emit

int main(int argc, char** argv) try {
  emit::request wanted;
  CLI::App app("Prints the OpenCL C of a stock layer. No device is needed.", "lamina-emit");
  app.add_option("layer", wanted.layer, "see --list");
  app.add_option("--device", wanted.device,
                 "portable, h100, intel, amd, mali, adreno, or a number from --devices")
      ->capture_default_str();
  app.add_option("--type", wanted.type, "the element type; by default the first that --list gives");
  app.add_option("--shape", wanted.shape, "the extents that --list names, like 4096x4096x4096");
  app.add_option("--activation", wanted.activation, "relu, gelu, tanh, ...")->capture_default_str();
  app.add_option("--requantize", wanted.rounding,
                 "scale a quantised product in fixed point, rounding so often")
      ->check(CLI::IsMember({"once", "twice"}));
  app.add_option("--export", wanted.export_prefix, "write PREFIX.cl and PREFIX.json instead")
      ->option_text("PREFIX");
  const CLI::Option* list =
      app.add_flag("--list")->description("show the layers, with their types and shapes");
  const CLI::Option* devices =
      app.add_flag("--devices")->description("show the descriptions and the installed devices");
  CLI11_PARSE(app, argc, argv);

  if (*list) {
    emit::list_layers();
  } else if (*devices) {
    emit::list_devices();
  } else if (wanted.layer.empty()) {
    throw std::runtime_error("name a layer; see --list and --help");
  } else {
    emit::print_layer(wanted);
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  return 0;
} catch (const std::exception& problem) {
  std::cerr << "lamina-emit: " << problem.what() << '\n';
  return 1;
}
