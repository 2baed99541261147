from wakeful.kernel.sandboxes.pool import Sandboxes


def test_a_spare_process_serves_the_first_handler_that_needs_no_variables_of_its_own():
    sandboxes = Sandboxes()
    sandboxes.start_spare()
    [spare] = sandboxes._spares

    with sandboxes.lease("a/aws", {"AWS_REGION": "eu-west-1"}) as first, sandboxes.lease("a/job") as second:
        assert (first is spare, second is spare) == (False, True)
        with sandboxes.lease("a/other") as third:
            assert third is not spare


def test_a_spare_process_that_nothing_took_ends_with_the_others():
    sandboxes = Sandboxes()
    sandboxes.start_spare()
    [spare] = sandboxes._spares

    sandboxes.close()

    assert not spare.process.alive
