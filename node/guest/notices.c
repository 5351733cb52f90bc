#include "notices.h"

#include "guest.h"

enum {
    QUIET_CHECK_MS = 200
};

static void list_notices(const struct notices *notices, struct session *session)
{
    Guest__NoticeList *list = MESSAGE_NEW(&session->arena, guest__notice_list);
    uint64_t seen = MAX(session->request->notices->after, notices->forgotten_up_to);

    list->notices = ARENA_NEW(&session->arena, Guest__Notice *, NOTICES_KEPT);
    while (seen < notices->last) {
        const struct notice *kept = &notices->ring[++seen % NOTICES_KEPT];
        Guest__Notice *notice = MESSAGE_NEW(&session->arena, guest__notice);

        notice->number = seen;
        notice->time_ms = kept->time_ms;
        notice->cause = kept->cause;
        notice->job_id = kept->job_id;
        notice->message = kept->message;
        list->notices[list->n_notices++] = notice;
    }
    session->reply.result_case = GUEST__REPLY__RESULT_NOTICE_LIST;
    session->reply.notice_list = list;
}

int handle_notices(struct session *session, const Guest__Request *request, UNUSED struct error *err)
{
    struct notices *notices = &session->guest->notices;

    list_notices(notices, session);
    if (!request->notices->wait || session->reply.notice_list->n_notices > 0)
        return 0;
    session_wait(session, &notices->listeners);
    if (request->notices->until_quiet)
        timer_start(&notices->quiet_check, QUIET_CHECK_MS);
    return 0;
}

static void on_quiet_check(struct timer *timer)
{
    struct notices *notices = CONTAINER_OF(timer, struct notices, quiet_check);
    const struct guest *guest = notices->guest;
    struct session *listener = LIST_FIRST(&notices->listeners);

    if (!listener)
        return;
    if (guest->children.any || !LIST_EMPTY(&guest->tunnels) ||
        LIST_NEXT(LIST_FIRST(&guest->sessions), link)) {
        timer_start(timer, QUIET_CHECK_MS);
        return;
    }
    list_notices(notices, listener);
    listener->reply.notice_list->is_quiet = true;
    session_finish_all(&notices->listeners, NULL);
}

void notices_forget(struct notices *notices)
{
    notices->forgotten_up_to = notices->last;
}

void notices_post(struct notices *notices, Guest__Cause cause, const char *job_id,
                  const char *message)
{
    struct notice *notice = &notices->ring[++notices->last % NOTICES_KEPT];
    struct session *listener;

    free(notice->job_id);
    free(notice->message);
    *notice = (struct notice){ clock_unix_ms(), cause, xstrdup(job_id), xstrdup(message) };
    if (notices->last - notices->forgotten_up_to > NOTICES_KEPT)
        notices->forgotten_up_to++;

    LIST_FOREACH (listener, &notices->listeners, wait_link)
        list_notices(notices, listener);
    session_finish_all(&notices->listeners, NULL);
}

void notices_init(struct guest *guest)
{
    guest->notices.guest = guest;
    timer_init(&guest->notices.quiet_check, &guest->loop, on_quiet_check);
}
