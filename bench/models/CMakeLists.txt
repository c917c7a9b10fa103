# The networks are those of examples/, which is read first.
if(TARGET example_backends)
  add_executable(bench_models main.cpp)
  target_link_libraries(bench_models PRIVATE lenet_trainer sentence_encoder)
  add_executable(bench_language language.cpp)
  target_link_libraries(bench_language PRIVATE language_network)
  add_dependencies(bench_models bench_language)
  lamina_cold_sources(language.cpp)
endif()
