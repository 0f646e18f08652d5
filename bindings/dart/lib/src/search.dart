part of '../agentlib.dart';

/// Finds the files of a real folder by their meaning and by their exact words.
final class FolderIndex {
  /// [embedder] is the file of one, such as `minilm-multilingual`. With [english], such as `mpnet-base`, more is
  /// found in English. The index lies among the caches of [store].
  FolderIndex({required String folder, required String embedder, String? english, required Store store})
    : _json = {'folder': folder, 'embedder': embedder, 'english': ?english, ...store._json};

  final Json _json;

  /// Follows the changes to the files, and gives way to any model that is answering. A later one goes on after [cancel].
  Future<IndexUpdate> update({Future<void>? cancel}) async =>
      IndexUpdate._(await Bridge.current.call('index.update', {'index': _json}, abort: cancel));

  /// The best piece of each file that fits, as of the last [update].
  Future<List<Hit>> query(String text, {int limit = 10}) => _find('index.query', text, limit);

  /// The same, after an [update].
  Future<List<Hit>> search(String text, {int limit = 10}) => _find('index.search', text, limit);

  Future<List<Hit>> _find(String name, String text, int limit) async =>
      listOf(await command<Object?>(name, {'index': _json, 'query': text, 'limit': limit}), Hit._);
}

/// The tool `search`, over a run's files.
final class Search {
  /// The embedders are those of a [FolderIndex]. The [folder] is `/workspace` by default.
  Search({required String embedder, String? english, String? folder})
    : _json = {'embedder': embedder, 'english': ?english, 'folder': ?folder};

  final Json _json;
}
