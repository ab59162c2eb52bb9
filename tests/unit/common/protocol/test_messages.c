/* Tests the typed messages against the JSON that released agents and servers exchange. */
#include "common/protocol/sync.h"
#include "tests/unit/check.h"

#define TOKEN "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(attributes_keep_their_types_and_order_but_compare_in_any_order)
{
    json_t *json = quoted_json("{'type':'gpu','memory':4,'fp64':true,'api':['cuda'],'x':null}");
    struct attributes attrs = attributes_from_json(json), other = {0};
    json_t *again = attributes_to_json(&attrs);
    check_json(again, "{'type':'gpu','memory':4,'fp64':true,'api':['cuda']}");
    assert_null(attributes_text(&attrs, "memory"));

    attributes_set_flag(&other, "fp64", false);
    attributes_update_missing(&other, &attrs);
    assert_false(attributes_equal(&attrs, &other));
    attributes_update(&other, &attrs);
    assert_true(attributes_equal(&attrs, &other));
    assert_string_equal(attributes_digest(&attrs).hex, attributes_digest(&other).hex);
    attributes_remove(&other, "type");
    assert_false(attributes_equal(&other, &attrs));

    attributes_free(&attrs);
    attributes_free(&other);
    json_decref(again);
    json_decref(json);
}

TEST(a_device_with_an_unknown_phase_or_health_state_gets_no_job)
{
    json_t *json = quoted_json("{'start':'s','sequence':1,'inventory_digest':'d',"
                               "'held':[{'token':'t','state':'new'}],"
                               "'health':{'g0':{'state':'new','readings':{'temperature':0}}}}");
    struct sync_poll poll;
    struct error error;
    assert_true(sync_poll_from_json(&poll, json, &error));
    assert_int_equal(poll.attempts[0].phase, PHASE_RUNNING);
    const struct device_health *health = sync_poll_find_health(&poll, "g0");
    assert_int_equal(health->state, HEALTH_UNAVAILABLE);
    assert_true(health->readings.temperature.known);
    assert_false(health->readings.memory_used.known);
    sync_poll_free(&poll);
    json_decref(json);
}

TEST(secrets_arrive_in_a_reply_but_are_not_part_of_the_assignment)
{
    json_t *json = quoted_json(
        "{'attempts':[{'token':'a','assignment':{}},{'token':'b','assignment':{'attempt_id':1,"
        "'token':'" TOKEN "','project':'p','suite':'s','device_key':'g0','timeout_ms':1,"
        "'run':'make','failed_tests':[],'secrets':{'KEY':'a=b'},'git_credential':'c'}}]}");
    struct sync_reply reply;
    assert_true(sync_reply_from_json(&reply, json));
    assert_true(reply.attempts[0].malformed);
    const struct desired_attempt *attempt = &reply.attempts[1];
    assert_string_equal(attempt->secrets.items[0], "KEY=a=b");
    assert_string_equal(attempt->git_credential, "c");
    assert_string_equal(attempt->assignment->script, "make");

    json_t *written = assignment_to_json(attempt->assignment);
    assert_null(json_object_get(written, "secrets"));
    assert_null(json_object_get(written, "git_credential"));
    check_json(json_object_get(written, "failed_tests"), "[]");
    json_decref(written);
    sync_reply_free(&reply);
    json_decref(json);
}

int main(void)
{
    digest_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attributes_keep_their_types_and_order_but_compare_in_any_order),
        cmocka_unit_test(a_device_with_an_unknown_phase_or_health_state_gets_no_job),
        cmocka_unit_test(secrets_arrive_in_a_reply_but_are_not_part_of_the_assignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
