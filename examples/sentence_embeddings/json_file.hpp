#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/files.hpp"

namespace examples::embeddings {

// Hands the file's JSON to `use`. Bad syntax, a missing key or a wrong type becomes a file_error.
void read_json(const std::filesystem::path& path, const auto& use) {
  try {
    use(nlohmann::json::parse(mapped_file(path).content()));
  } catch (const nlohmann::json::exception& error) {
    throw file_error(path, error.what());
  }
}

}  // namespace examples::embeddings
