/* A stand-in for Level Zero with one NPU, laid out by Intel's own header. */
#include <level_zero/ze_api.h>
#include <string.h>

ze_result_t zeInit(ze_init_flags_t flags) { return ZE_RESULT_SUCCESS; }

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers) {
    *count = 1;
    if (drivers) *drivers = (ze_driver_handle_t)zeInit;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t *out) {
    if (out->stype != ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    out->driverVersion = 1746727061;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) {
    if (driver != (ze_driver_handle_t)zeInit) return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
    *count = 1;
    if (devices) *devices = (ze_device_handle_t)zeDriverGet;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *out) {
    if (out->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    out->type = ZE_DEVICE_TYPE_VPU;
    out->vendorId = 0x8086;
    out->deviceId = 0x7d1d;
    out->flags = ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
    memset(&out->uuid, 'x', sizeof out->uuid);
    strcpy(out->name, "Intel(R) AI Boost");
    return ZE_RESULT_SUCCESS;
}
