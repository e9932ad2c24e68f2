/* The Node-API face of kernels.c. Its one caller, src/probe/kernels.ts, passes well-formed tasks. */
#define NAPI_VERSION 8
#include <fcntl.h>
#include <node_api.h>
#include <stdlib.h>

#include "kernels.h"

typedef struct {
  task task;
  int error;
  napi_ref stop;
  napi_deferred deferred;
  napi_async_work work;
  timing timings[];
} call;

static double get_number(napi_env env, napi_value object, const char *name) {
  napi_value value;
  double number = 0;
  if (napi_get_named_property(env, object, name, &value) == napi_ok) napi_get_value_double(env, value, &number);
  return number > 0 && number < 1e18 ? number : 0;
}

static void set_number(napi_env env, napi_value object, const char *name, double number) {
  napi_value value;
  if (napi_create_double(env, number, &value) == napi_ok) napi_set_named_property(env, object, name, value);
}

static void execute(napi_env env, void *data) {
  (void)env;
  call *call = data;
  call->error = run_task(&call->task, call->timings);
}

static void complete(napi_env env, napi_status status, void *data) {
  (void)status;
  call *call = data;
  napi_value result;
  if (call->error) {
    napi_create_int32(env, call->error, &result);
  } else {
    napi_create_array(env, &result);
    for (uint32_t index = 0; index < call->task.threads; index++) {
      napi_value item;
      if (napi_create_object(env, &item) != napi_ok) break;
      set_number(env, item, "seconds", call->timings[index].seconds);
      set_number(env, item, "operations", (double)call->timings[index].operations);
      napi_set_element(env, result, index, item);
    }
  }
  napi_resolve_deferred(env, call->deferred, result);
  napi_delete_reference(env, call->stop);
  napi_delete_async_work(env, call->work);
  free(call);
}

static bool is_runnable(const task *task) {
  if (task->kind > KIND_DISK || !task->threads || !task->operations || !task->chunk) return false;
  if (task->kind == KIND_CPU) return true;
  return task->stride_bytes && task->stride_bytes % 8 == 0 && task->share_bytes &&
         task->share_bytes % task->stride_bytes == 0;
}

/* run(task, stop: Int32Array): a promise of the threads' timings, or of an errno value. */
static napi_value run(napi_env env, napi_callback_info info) {
  napi_value arguments[2], promise, name;
  size_t count = 2, flags = 0;
  void *stop = NULL;
  napi_typedarray_type type = napi_int8_array;
  napi_get_cb_info(env, info, &count, arguments, NULL, NULL);
  napi_get_typedarray_info(env, arguments[1], &type, &flags, &stop, NULL, NULL);
  task task = {
      .kind = (kind)get_number(env, arguments[0], "kind"),
      .threads = (uint32_t)get_number(env, arguments[0], "threads"),
      .operations = (uint64_t)get_number(env, arguments[0], "operations"),
      .chunk = (uint64_t)get_number(env, arguments[0], "chunk"),
      .share_bytes = (uint64_t)get_number(env, arguments[0], "shareBytes"),
      .stride_bytes = (uint64_t)get_number(env, arguments[0], "strideBytes"),
      .limit_seconds = get_number(env, arguments[0], "limitSeconds"),
      .setup_seconds = get_number(env, arguments[0], "setupSeconds"),
      .fd = (int)get_number(env, arguments[0], "fd"),
      .stop = stop,
  };
  if (type != napi_int32_array || flags == 0 || !is_runnable(&task)) {
    napi_throw_type_error(env, NULL, "malformed probe task");
    return NULL;
  }
  call *call = calloc(1, sizeof *call + task.threads * sizeof(timing));
  if (!call) {
    napi_throw_error(env, NULL, "out of memory");
    return NULL;
  }
  call->task = task;
  if (napi_create_string_utf8(env, "forerun:probe", NAPI_AUTO_LENGTH, &name) != napi_ok ||
      napi_create_reference(env, arguments[1], 1, &call->stop) != napi_ok ||
      napi_create_promise(env, &call->deferred, &promise) != napi_ok ||
      napi_create_async_work(env, NULL, name, execute, complete, call, &call->work) != napi_ok ||
      napi_queue_async_work(env, call->work) != napi_ok) {
    free(call);
    napi_throw_error(env, NULL, "could not start the probe");
    return NULL;
  }
  return promise;
}

#ifdef F_NOCACHE
/* bypassCache(fd): what macOS has in place of O_DIRECT. */
static napi_value bypass_cache(napi_env env, napi_callback_info info) {
  napi_value argument;
  size_t count = 1;
  int32_t fd = -1;
  napi_get_cb_info(env, info, &count, &argument, NULL, NULL);
  napi_get_value_int32(env, argument, &fd);
  if (fcntl(fd, F_NOCACHE, 1) != 0) napi_throw_error(env, NULL, "the file cache cannot be bypassed");
  return NULL;
}
#endif

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {.utf8name = "run", .method = run},
#ifdef F_NOCACHE
      {.utf8name = "bypassCache", .method = bypass_cache},
#endif
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  return exports;
}
