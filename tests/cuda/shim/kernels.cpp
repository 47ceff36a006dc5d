/* The real kernels, compiled for the processor. */
#include "tests/cuda/shim/language.hpp"

#include "codecs/cuda/kernels.cu"

#define ENTRY(name, launch, pointers)                                                                      \
    {                                                                                                      \
#name, [](const void *argument) { name(*static_cast<const launch *>(argument)); }, sizeof(launch), \
                                                                                        pointers           \
    }

const shim::kernel *shim::find_kernel(const char *name)
{
    static const kernel all[] = {ENTRY(st_send, send_launch, 4),
                                 ENTRY(st_deliver, deliver_launch, 2),
                                 ENTRY(st_receive, receive_launch, 5),
                                 ENTRY(st_measure, measure_launch, 3),
                                 ENTRY(st_check, change_launch, LAUNCH_STRETCHES + 3),
                                 ENTRY(st_change, change_launch, LAUNCH_STRETCHES + 3),
                                 ENTRY(st_train, train_job, 7),
                                 ENTRY(st_turn, turn_launch, 2)};
    for (const kernel &each : all)
        if (std::strcmp(each.name, name) == 0)
            return &each;
    return nullptr;
}
