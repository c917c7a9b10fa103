#pragma once

// The language, views, named arguments and bundles of them. docs/language.md is the reference.

#include <lamina/call/bind.hpp>
#include <lamina/call/explain_call.hpp>
#include <lamina/call/gather.hpp>
#include <lamina/expr/bundle.hpp>
#include <lamina/expr/conversions.hpp>
#include <lamina/expr/functions.hpp>
#include <lamina/expr/grad.hpp>
#include <lamina/expr/layer.hpp>
#include <lamina/expr/named.hpp>
#include <lamina/expr/operands.hpp>
#include <lamina/expr/reductions.hpp>
#include <lamina/expr/requantize.hpp>
#include <lamina/expr/signature.hpp>
#include <lamina/views/dlpack.hpp>
#include <lamina/views/view.hpp>
