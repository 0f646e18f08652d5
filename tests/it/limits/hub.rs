//! What a hub may send before a pull gives up.

use agentlib::models::{Hub, Models};

use super::*;

/// Why a pull fails, where `listing` answers for the pages of files.
async fn failure(
    listing: impl Fn(&HttpRequest, usize) -> Option<HttpResponse> + Send + Sync + 'static,
    redirects: usize,
) -> (String, usize) {
    let server = Server::new(move |request, earlier| match &request.url {
        url if url.contains("/revision/") => {
            redirect(request, redirects).or(response(200, &[], json!({"sha": "c0ffee"})))
        }
        url if url.contains("/tree/") => listing(request, earlier),
        _ => response(503, &[], ""),
    });
    let folder = tempfile::tempdir().unwrap();
    let models = Models::new(folder.path()).hub(Hub::new(server.clone()).endpoint(ADDRESS));
    (models.pull("hf:owner/repo/model.gguf").await.unwrap_err().to_string(), server.requests())
}

/// What is said of a listing that was read to its end, and is empty.
const READ: &str = "owner/repo has no";

#[tokio::test]
async fn a_listing_has_20_pages_of_8_mib_behind_10_redirects() {
    for (pages, cause) in [(20, READ), (21, "more than 20 pages")] {
        let next = [("link", "<?more>; rel=\"next\"")];
        assert_has(failure(move |_, page| response(200, &next[..usize::from(page < pages)], "[]"), 0).await.0, cause);
    }
    for (bytes, cause) in [(8 * MIB, READ), (8 * MIB + 1, "over 8 MiB")] {
        assert_has(failure(move |_, _| response(200, &[], " ".repeat(bytes - 2) + "[]"), 0).await.0, cause);
    }
    for (redirects, cause) in [(10, READ), (11, "more than 10 times")] {
        assert_has(failure(|_, _| response(200, &[], "[]"), redirects).await.0, cause);
    }
}

#[tokio::test]
async fn a_download_is_tried_three_times_without_progress() {
    let listing = json!([{"type": "file", "path": "model.gguf", "size": 1, "oid": "0".repeat(40)}]);
    let (cause, requests) = failure(move |_, _| response(200, &[], &listing), 0).await;
    assert_has(cause, "HTTP 503");
    assert_eq!(requests, 2 + 3);
}
