/* Units, suggestions and bytes. */
#include <locale.h>

#include "base/bytes.h"
#include "base/keys.h"
#include "base/units.h"
#include "tests/support/cli.h"

static const struct {
    const struct quantity *quantity;
    const char *typed, *canonical;
} spellings[] = {
    {&quantity_time, "40 ms", "40ms"},
    {&quantity_time, "0.04s", "40ms"},
    {&quantity_time, "2MIN", "120s"},
    {&quantity_time, "0", "0s"},
    {&quantity_time, "1500us", "1.5ms"},
    {&quantity_rate, "1 Mbps", "1Mbit/s"},
    {&quantity_rate, "125kB/s", "1Mbit/s"},
    {&quantity_rate, "1e6 bit/s", "1Mbit/s"},
    {&quantity_rate, "0.5mbit/s", "500kbit/s"},
    {&quantity_rate, "1MBIT/S", "1Mbit/s"},
    {&quantity_rate, "1 KiB/s", "8.192kbit/s"},
    {&quantity_number, "1%", "0.01"},
    {&quantity_number, "4e-3", "0.004"},
    {&quantity_size, "64k", "65536"},
    {&quantity_count, "2k", "2000"},
    {&quantity_rate, "1 Mbit / s", "1Mbit/s"},
    {&quantity_rate, "125 kB/sec", "1Mbit/s"},
    {&quantity_time, "1 hour", "3600s"},
    {&quantity_bytes, "2 GB", "2000000000"},
    {&quantity_bytes, "1MiB", "1048576"},
    {&quantity_count, "2.0", "2"},
    {&quantity_count, "2.000", NULL},
    {&quantity_size, "64kB", NULL},
    {&quantity_time, "40", NULL},
    {&quantity_time, "4m", NULL},
    {&quantity_rate, "1000", NULL},
    {&quantity_rate, "1MBPS", NULL},
    {&quantity_rate, "1MB", NULL},
    {&quantity_number, "nan", NULL},
    {&quantity_number, "0x10", NULL},
    {&quantity_number, "0,5", NULL},
    {&quantity_number, "1e999", NULL},
    {&quantity_count, "1.5", NULL},
    {&quantity_count, "", NULL},
};

START_TEST(quantities_have_one_spelling_or_are_refused)
{
    double value;
    char printed[QUANTITY_TEXT];
    int status = quantity_parse(spellings[_i].quantity, spellings[_i].typed, &value, &error);
    ck_assert_int_eq(status, spellings[_i].canonical ? ST_OK : ST_EINVAL);
    if (status) {
        ASSERT_HAS(error.text, spellings[_i].typed);
        return;
    }
    quantity_print(spellings[_i].quantity, value, printed);
    ck_assert_str_eq(printed, spellings[_i].canonical);
}
END_TEST

/* localedef exits with 1 to say that the other categories are missing. */
START_TEST(a_programs_locale_changes_nothing)
{
    write_text("numbers",
               "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    write_text("marks", "<escape_char> /\nCHARMAP\n<U002C> /x2c\n<U002E> /x2e\nEND CHARMAP\n");
    shell(1, "localedef -c -i ./numbers -f ./marks ./comma");
    setenv("LOCPATH", temp_path(""), 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
    double value;
    char printed[QUANTITY_TEXT];
    ASSERT_OK(quantity_parse(&quantity_time, "0.0015s", &value, &error));
    quantity_print(&quantity_time, value, printed);
    ck_assert_str_eq(printed, "1.5ms");
    ck_assert_int_eq(quantity_parse(&quantity_number, "0,5", &value, &error), ST_EINVAL);
    text_format(printed, sizeof printed, "%g", 0.5);
    ck_assert_str_eq(printed, "0,5");
    setlocale(LC_NUMERIC, "C");
}
END_TEST

START_TEST(a_misspelt_name_gets_the_nearest)
{
    static const char *const names[] = {"latency", "bandwidth", NULL};
    ck_assert_int_eq(text_choose("BandWidth", names_in_array, names, "key", "", &error), 1);
    ck_assert_int_lt(text_choose("bandwith", names_in_array, names, "key", " in [network]", &error), 0);
    ck_assert_str_eq(error.text, "unknown key \"bandwith\" in [network]; did you mean \"bandwidth\"?");
    ck_assert_int_lt(text_choose("colour", names_in_array, names, "key", "", &error), 0);
    ASSERT_HAS(error.text, "choose from latency, bandwidth");
}
END_TEST

START_TEST(varints_come_back_and_keep_to_their_bounds)
{
    for (int bits = 0; bits < 64; bits++) {
        struct buffer buffer = {0};
        uint64_t number = (uint64_t)1 << bits;
        put_varint(&buffer, number);
        struct reader whole = reader_of(buffer.data, buffer.size), bounded = whole;
        struct reader cut = reader_of(buffer.data, buffer.size - 1);
        ck_assert(get_varint(&whole, number) == number && reader_done(&whole));
        ck_assert(get_varint(&bounded, number - 1) == 0 && bounded.failed);
        ck_assert(get_varint(&cut, UINT64_MAX) == 0 && cut.failed);
        buffer_free(&buffer);
    }
    struct reader endless = reader_of("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 11);
    ck_assert(get_varint(&endless, UINT64_MAX) == 0 && endless.failed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, quantities_have_one_spelling_or_are_refused, 0, COUNT_OF(spellings));
    tcase_add_test(tests, a_programs_locale_changes_nothing);
    tcase_add_test(tests, a_misspelt_name_gets_the_nearest);
    tcase_add_test(tests, varints_come_back_and_keep_to_their_bounds);
}
