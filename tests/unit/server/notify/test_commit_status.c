/* Tests the requests that set commit statuses, and the classification of their responses. */
#include "common/util/units.h"
#include "server/notify/commit_status.h"
#include "tests/unit/check.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567"
#define NEW_YEAR (1767225600 * SECOND)

static char *status_field(const char *forge, const char *verdict, const char *description,
                          const char *key)
{
    json_t *status = quoted_json("{'commit':'" COMMIT "','context':'c','fork':7}");
    json_set_text(status, "verdict", verdict);
    json_set_text(status, "description", description);
    struct post_request request = {0};
    commit_status_build_request(
        &(struct forge_account){forge_find(forge, &(struct error){0}), "http://x", "a/b", "t"},
        status, &request);
    json_t *body = json_loads(request.body, 0, NULL);
    char *field = mem_strdup(json_get_text(body, key));
    json_decref(body);
    json_decref(status);
    post_request_free(&request);
    return field;
}

TEST(each_verdict_maps_to_a_state_of_the_forge)
{
    static const char *const cases[][3] = {
        {NULL, "pending", "pending"},     {"passed", "success", "success"},
        {"failed", "failure", "failed"},  {"crashed", "failure", "failed"},
        {"timeout", "failure", "failed"}, {"empty", "failure", "failed"},
        {"infra", "error", "failed"},     {"expired", "error", "failed"},
        {"blocked", "error", "failed"},   {"cancelled", "error", "canceled"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        check_and_free(status_field("github", cases[i][0], "", "state"), cases[i][1]);
        check_and_free(status_field("gitea", cases[i][0], "", "state"), cases[i][1]);
        check_and_free(status_field("gitlab", cases[i][0], "", "state"), cases[i][2]);
    }
    check_and_free(status_field("gitlab", NULL, "", "ref"), "refs/merge-requests/7/head");
}

TEST(a_description_is_truncated_to_the_limit_of_the_forge)
{
    check_and_free(status_field("github", NULL, "a\n\xf0\x9f\x9a\x80 \xc3\xa9", "description"),
                   "a ? \xc3\xa9");
    struct buffer text = {0};
    for (int i = 0; i < 300; i++)
        buffer_add(&text, "\xc3\xa9");
    char *for_github = mem_printf("%.136s...", text.data);
    char *for_gitlab = mem_printf("%.252s...", text.data);
    check_and_free(status_field("github", NULL, text.data, "description"), for_github);
    check_and_free(status_field("gitlab", NULL, text.data, "description"), for_gitlab);
    free(for_github);
    free(for_gitlab);
    buffer_free(&text);
}

TEST(a_response_says_whether_and_when_to_try_again)
{
    static const struct {
        struct post_response response;
        enum post_outcome outcome;
        int64_t pause;
    } cases[] = {
        {{201, "{}", 0, "12", "1767225630"}, POST_DELIVERED, 0},
        {{201, "{}", 0, "0", "1767225630"}, POST_DELIVERED, 30 * SECOND},
        {{400, "Cannot transition status via :enqueue from :pending"}, POST_DELIVERED, 0},
        {{403, "", 0, "0", "1767225630"}, POST_RATE_LIMITED, 30 * SECOND},
        {{403, "", 7, "0", "1767225630"}, POST_RATE_LIMITED, 7 * SECOND},
        {{403, "", 0, "0", "5"}, POST_RATE_LIMITED, SECOND},
        {{403, "a secondary Rate Limit"}, POST_RATE_LIMITED, MINUTE},
        {{429, "", INT64_MAX}, POST_RATE_LIMITED, HOUR},
        {{503, "", 9}, POST_FAILED, 9 * SECOND},
        {{409, ""}, POST_FAILED, 0},
        {{403, "Forbidden", 0, "4999", "1767225630"}, POST_REFUSED, 0},
        {{400, "name is invalid"}, POST_REFUSED, 0},
        {{422, ""}, POST_REFUSED, 0},
    };
    struct post_request request = {.already_done = "Cannot transition status"};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct post_result result = http_post_classify(&request, &cases[i].response, NEW_YEAR);
        assert_int_equal(result.outcome, cases[i].outcome);
        assert_int_equal(result.pause, cases[i].pause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_verdict_maps_to_a_state_of_the_forge),
        cmocka_unit_test(a_description_is_truncated_to_the_limit_of_the_forge),
        cmocka_unit_test(a_response_says_whether_and_when_to_try_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
