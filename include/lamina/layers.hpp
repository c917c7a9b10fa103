#pragma once

// The activations and the stock layers. docs/layers has a page for each.

#include <lamina/layers/activations.hpp>
#include <lamina/layers/attention.hpp>
#include <lamina/layers/average_pool2d.hpp>
#include <lamina/layers/blocked_weights.hpp>
#include <lamina/layers/conv2d.hpp>
#include <lamina/layers/dense.hpp>
#include <lamina/layers/imad_dense.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/max_pool2d.hpp>
#include <lamina/layers/normalize.hpp>
#include <lamina/layers/quantized_activation.hpp>
#include <lamina/layers/quantized_conv2d.hpp>
#include <lamina/layers/quantized_dense.hpp>
#include <lamina/layers/rms_norm.hpp>
#include <lamina/layers/softmax.hpp>
