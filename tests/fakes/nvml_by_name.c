/*
 * A variant of the fake NVML that has only the newest version of each query, and cannot list cards.
 * It finds card 1 by UUID, and card 2 by its address.
 */
#define nvmlDeviceGetCount_v2 hidden_count
#define nvmlDeviceGetMemoryInfo hidden_memory
#define nvmlDeviceGetTemperature hidden_temperature
#include "tests/fakes/nvml.c" /* NOLINT(bugprone-suspicious-include) */

#define VERSION_MISMATCH 25
#define RESERVED (100ULL << 20)

int nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    *device = handle_of('1', -1);
    return strcmp(uuid, uuid_text('1', -1).text) == 0 ? state_of(*device) : NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
    *device = handle_of('2', -1);
    return strcmp(address, "0000:b2:00.0") == 0 ? state_of(*device) : NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    nvmlMemory_t old = {0};
    if (memory->version != (2 << 24 | sizeof(*memory)))
        return VERSION_MISMATCH;
    int result = hidden_memory(device, &old);
    *memory =
        (nvmlMemory_v2_t){memory->version, old.total, RESERVED, old.free, old.used - RESERVED};
    return result;
}

int nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_v1_t *temperature)
{
    if (temperature->version != (1 << 24 | sizeof(*temperature)))
        return VERSION_MISMATCH;
    return hidden_temperature(device, temperature->sensorType,
                              (unsigned *)&temperature->temperature);
}
