#pragma once

#include "conformance/fixture.hpp"

namespace lamina::testing {

// Applies the named stock activation to x, a float array of rank 1. Parameters left out take their defaults.
array activated(emitter which, const std::string& name, const array& x,
                std::vector<argument> parameters = {});

}  // namespace lamina::testing
