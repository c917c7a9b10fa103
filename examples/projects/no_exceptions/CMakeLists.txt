cmake_minimum_required(VERSION 3.25)
project(no_exceptions LANGUAGES CXX)

find_package(lamina 0.1 REQUIRED COMPONENTS core OPTIONAL_COMPONENTS opencl)

add_executable(no_exceptions main.cpp)
target_compile_options(no_exceptions PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(no_exceptions PRIVATE lamina::core)

if(TARGET lamina::opencl)
  target_compile_definitions(no_exceptions PRIVATE WITH_OPENCL)
  target_link_libraries(no_exceptions PRIVATE lamina::opencl)
endif()
