if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

# Each file pays for Kokkos and the emitter's loops, so they are compiled in groups.
set(products product_test.cpp window_test.cpp limits_test.cpp reduction_test.cpp image_layers_test.cpp scale_test.cpp
             spelling_test.cpp)
set(maps_and_rows fixture.cpp activation_catalogue.cpp activation_test.cpp elementwise_test.cpp normalize_test.cpp
                  power_test.cpp quantized_activation_test.cpp several_shapes_test.cpp softmax_test.cpp)
list(APPEND maps_and_rows layout_test.cpp neighbour_test.cpp requantize_test.cpp)
set(chains attention_test.cpp chain_test.cpp)
list(APPEND chains scan_test.cpp scatter_test.cpp top_test.cpp)
list(APPEND chains gradient_test.cpp)
# These take minutes to instrument. tests/kokkos and the random layers have smaller decoders, and tests/contraction
# sweeps the same dense kernels.
if(NOT LAMINA_SANITIZE)
  list(APPEND chains formats_test.cpp blocks_test.cpp)
  list(INSERT products 1 dense_test.cpp integer_dense_test.cpp quantized_layers_test.cpp)
endif()

find_library(ONNX_PROTO_LIBRARY onnx_proto)
find_package(Protobuf QUIET)
if(ONNX_PROTO_LIBRARY AND Protobuf_FOUND)
  list(APPEND products onnx_test.cpp)
  set(onnx_libraries ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
else()
  lamina_skip("ONNX's node tests" "libonnx or Protobuf")
endif()

find_path(GEMMLOWP_INCLUDE_DIR gemmlowp/fixedpoint/fixedpoint.h)
if(GEMMLOWP_INCLUDE_DIR)
  list(APPEND maps_and_rows gemmlowp_test.cpp)
else()
  lamina_skip("the comparison with gemmlowp" gemmlowp)
endif()

lamina_add_test(conformance_test OWN_MAIN SOURCES ${products} ${maps_and_rows} ${chains}
                LIBRARIES test_support lamina::kokkos ${onnx_libraries})
if(GEMMLOWP_INCLUDE_DIR)
  target_include_directories(conformance_test SYSTEM PRIVATE ${GEMMLOWP_INCLUDE_DIR})
endif()
target_compile_definitions(conformance_test PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
set_source_files_properties(${products} PROPERTIES UNITY_GROUP products)
set_source_files_properties(${maps_and_rows} PROPERTIES UNITY_GROUP maps_and_rows)
set_source_files_properties(${chains} PROPERTIES UNITY_GROUP chains)
set_target_properties(conformance_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# It takes as long as the other tests together, so it starts first.
set_tests_properties(conformance_test PROPERTIES COST 1000)
