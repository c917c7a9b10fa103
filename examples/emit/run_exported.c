/* Runs an exported layer with nothing but OpenCL and the two exported files.
 *
 *   run-exported PREFIX x=x.bin y=y.bin ...
 *
 * Each tensor is named with a file of its raw elements, which is read for an input and written for an output.
 * The file of an output that the layer adds to is read first.
 * It takes the first GPU, or else the first device of any kind. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { max_buffers = 64, max_platforms = 16, max_path = 4096 };

static void require(int condition, const char* problem, const char* culprit) {
  if (condition) return;
  fprintf(stderr, "run-exported: %s %s\n", problem, culprit);
  exit(1);
}

static void check(cl_int status, const char* call) { require(status == CL_SUCCESS, "OpenCL refused", call); }

/* The contents end in a zero byte, which `size` does not count. */
static char* read_file(const char* path, size_t* size) {
  FILE* file = fopen(path, "rb");
  require(file != NULL && fseek(file, 0, SEEK_END) == 0 && ftell(file) >= 0, "cannot read", path);
  *size = (size_t)ftell(file);
  char* contents = calloc(*size + 1, 1);
  require(contents != NULL && fseek(file, 0, SEEK_SET) == 0 && fread(contents, 1, *size, file) == *size,
          "cannot read", path);
  fclose(file);
  return contents;
}

static char* read_text(const char* prefix, const char* extension) {
  char path[max_path];
  size_t size = 0;
  require(snprintf(path, sizeof path, "%s%s", prefix, extension) < max_path, "too long a path:", prefix);
  return read_file(path, &size);
}

static const cJSON* field(const cJSON* object, const char* name) {
  const cJSON* found = cJSON_GetObjectItemCaseSensitive(object, name);
  require(found != NULL, "the description lacks", name);
  return found;
}

static const char* text(const cJSON* object, const char* name) {
  require(cJSON_IsString(field(object, name)), "the description has no text for", name);
  return field(object, name)->valuestring;
}

static const char* file_for(const char* tensor, char** assignments) {
  const size_t length = strlen(tensor);
  while (*assignments != NULL &&
         (strncmp(*assignments, tensor, length) != 0 || (*assignments)[length] != '='))
    ++assignments;
  require(*assignments != NULL, "no file is given for", tensor);
  return *assignments + length + 1;
}

static cl_device_id find_device(void) {
  const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  cl_platform_id platforms[max_platforms] = {NULL};
  cl_device_id device = NULL;
  clGetPlatformIDs(max_platforms, platforms, NULL);
  for (int type = 0; type < 2; ++type) {
    for (int each = 0; each < max_platforms && platforms[each] != NULL; ++each) {
      if (clGetDeviceIDs(platforms[each], types[type], 1, &device, NULL) == CL_SUCCESS) return device;
    }
  }
  require(0, "there is no", "OpenCL device");
  return NULL;
}

static cl_mem create_buffer(cl_context context, const cJSON* buffer, char** assignments) {
  const size_t bytes = (size_t)field(buffer, "bytes")->valuedouble;
  char* contents = NULL;
  if (strcmp(text(buffer, "role"), "input") == 0 ||
      cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(buffer, "adds"))) {
    size_t size = 0;
    contents = read_file(file_for(text(buffer, "name"), assignments), &size);
    require(size == bytes, "a file of the wrong size is given for", text(buffer, "name"));
  }
  cl_int status = CL_SUCCESS;
  cl_mem memory = clCreateBuffer(context, contents != NULL ? CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE, bytes,
                                 contents, &status);
  check(status, "clCreateBuffer");
  free(contents);
  return memory;
}

static cl_int set_number(cl_kernel kernel, cl_uint position, const char* type, const cJSON* given) {
  const double value = cJSON_IsString(given) ? strtod(given->valuestring, NULL) : given->valuedouble;
  if (strcmp(type, "double") == 0) return clSetKernelArg(kernel, position, 8, &value);
  if (strcmp(type, "float") == 0) return clSetKernelArg(kernel, position, 4, &(cl_float){(cl_float)value});
  if (strcmp(type, "long") == 0) return clSetKernelArg(kernel, position, 8, &(cl_long){(cl_long)value});
  return clSetKernelArg(kernel, position, 4, &(cl_uint){(cl_uint)(cl_long)value});
}

static void launch(cl_command_queue queue, cl_program program, const cJSON* description,
                   const cl_mem* buffers) {
  cl_int status = CL_SUCCESS;
  cl_kernel kernel = clCreateKernel(program, text(description, "name"), &status);
  check(status, "clCreateKernel");
  cl_uint position = 0;
  for (const cJSON* argument = field(description, "arguments")->child; argument != NULL;
       argument = argument->next) {
    if (cJSON_HasObjectItem(argument, "buffer")) {
      const int buffer = field(argument, "buffer")->valueint;
      require(buffer >= 0 && buffer < max_buffers && buffers[buffer] != NULL, "there is no buffer for",
              text(argument, "name"));
      status = clSetKernelArg(kernel, position++, sizeof(cl_mem), &buffers[buffer]);
    } else {
      status = set_number(kernel, position++, text(argument, "type"), field(argument, "value"));
    }
    check(status, text(argument, "name"));
  }
  size_t global[3];
  size_t local[3];
  for (int dimension = 0; dimension < 3; ++dimension) {
    const cJSON* items = cJSON_GetArrayItem(field(description, "global_size"), dimension);
    const cJSON* group = cJSON_GetArrayItem(field(description, "local_size"), dimension);
    require(cJSON_IsNumber(items) && cJSON_IsNumber(group), "three sizes are needed for",
            text(description, "name"));
    global[dimension] = (size_t)items->valuedouble;
    local[dimension] = (size_t)group->valuedouble;
  }
  check(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, NULL),
        "clEnqueueNDRangeKernel");
  clReleaseKernel(kernel);
}

static void save_output(cl_command_queue queue, const cJSON* buffer, cl_mem memory, const char* path) {
  const size_t bytes = (size_t)field(buffer, "bytes")->valuedouble;
  char* contents = malloc(bytes);
  require(contents != NULL, "out of memory for", path);
  check(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, contents, 0, NULL, NULL),
        "clEnqueueReadBuffer");
  FILE* file = fopen(path, "wb");
  require(file != NULL && fwrite(contents, 1, bytes, file) == bytes && fclose(file) == 0, "cannot write",
          path);
  free(contents);
}

static cl_program build(cl_context context, const char* prefix, const char* options) {
  cl_int status = CL_SUCCESS;
  char* source = read_text(prefix, ".cl");
  cl_program program = clCreateProgramWithSource(context, 1, &(const char*){source}, NULL, &status);
  check(status, "clCreateProgramWithSource");
  check(clBuildProgram(program, 0, NULL, options, NULL, NULL), "clBuildProgram");
  free(source);
  return program;
}

int main(int argc, char** argv) {
  require(argc > 2, "usage:", "run-exported PREFIX TENSOR=FILE...");
  char* json = read_text(argv[1], ".json");
  cJSON* description = cJSON_Parse(json);
  free(json);
  require(description != NULL && field(description, "format")->valueint == 1,
          "no description of format 1 is at", argv[1]);

  cl_int status = CL_SUCCESS;
  cl_device_id device = find_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "clCreateCommandQueue");
  cl_program program = build(context, argv[1], text(description, "build_options"));

  cl_mem buffers[max_buffers] = {NULL};
  const cJSON* buffer_list = field(description, "buffers");
  const int buffer_count = cJSON_GetArraySize(buffer_list);
  require(buffer_count <= max_buffers, "too many buffers in", argv[1]);
  for (int each = 0; each < buffer_count; ++each)
    buffers[each] = create_buffer(context, cJSON_GetArrayItem(buffer_list, each), argv + 2);
  for (const cJSON* kernel = field(description, "kernels")->child; kernel != NULL; kernel = kernel->next) {
    launch(queue, program, kernel, buffers);
  }
  for (int each = 0; each < buffer_count; ++each) {
    const cJSON* buffer = cJSON_GetArrayItem(buffer_list, each);
    if (strcmp(text(buffer, "role"), "output") == 0)
      save_output(queue, buffer, buffers[each], file_for(text(buffer, "name"), argv + 2));
    clReleaseMemObject(buffers[each]);
  }

  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  cJSON_Delete(description);
  return 0;
}
