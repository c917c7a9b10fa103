#pragma once

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstddef>
#include <exception>
#include <iostream>
#include <string>

#include "common/backend.hpp"

namespace examples {

inline CLI::Validator positive_count() { return CLI::Range(1, 1'000'000'000).description(""); }

inline void add_backend_options(CLI::App& app, backend_options& options) {
  app.add_option("--emitter", options.emitter, "Which emitter runs")
      ->check(CLI::IsMember({"kokkos", "opencl", "all"}));
  app.add_option("--device", options.device,
                 "OpenCL device: gpu, cpu or a number from --list-devices (default: a GPU if there is one)");
  app.add_option("--cache", options.cache, "Keep compiled OpenCL programs in this folder")
      ->type_name("FOLDER")
      ->default_str("");
  app.add_flag_callback(
      "--list-devices",
      [] {
        std::size_t count = 0;
        for (const std::string& name : opencl_devices()) std::cout << count++ << "  " << name << "\n";
        if (count == 0) std::cout << "No OpenCL device was found.\n";
        throw CLI::Success();
      },
      "List the OpenCL devices and exit");
}

// Parses the command line and runs `body`. Gives the exit status; an exception becomes a one-line message.
template <class Body>
int run_program(CLI::App& app, int argc, char** argv, const Body& body) {
  try {
    app.parse(argc, argv);
    body();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  } catch (const std::exception& error) {
    std::cerr << app.get_name() << ": " << error.what() << "\n";
    return 1;
  }
}

// A line on a terminal that is overwritten, and erased at the end. Elsewhere it prints nothing.
class progress_line {
 public:
  progress_line() = default;
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { show(""); }

  bool visible() const { return visible_; }
  void show(const std::string& text) const {
    if (visible_) std::cerr << "\r\x1b[K" + text;
  }

 private:
  bool visible_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace examples
